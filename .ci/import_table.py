"""A contract for import-linter: a table of what each package may import. It is in .ci/imports.toml."""

from importlinter import Contract, ContractCheck, fields, output


def package_of(module):
    """Such as ground.decoder, for cubelink.ground.decoder.strip."""
    return ".".join(module.split(".")[1:3])


class ImportTable(Contract):
    everywhere = fields.StringField()
    rows = fields.ListField(subfield=fields.StringField())

    def check(self, graph, verbose):
        allowed = {}
        for row in self.rows:
            packages, _, imports = row.partition(":")
            for package in packages.split():
                allowed[package] = {*packages.split(), *imports.split(), *self.everywhere.split()}
        faults = [
            f"{module} -> {imported}"
            for module in sorted(graph.modules)
            if module.startswith(("cubelink.common.", "cubelink.onboard.", "cubelink.ground."))
            for imported in sorted(graph.find_modules_directly_imported_by(module))
            if imported.startswith("cubelink.")
            and package_of(imported) not in allowed.get(package_of(module), ())
        ]
        return ContractCheck(kept=not faults, metadata={"faults": faults})

    def render_broken_contract(self, check):
        for fault in check.metadata["faults"]:
            output.print_error(fault, bold=False)
