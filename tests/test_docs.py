import re
from pathlib import Path


def test_the_examples_of_the_api_page_run(tmp_path, monkeypatch, listing):
    page = Path(__file__).parents[1] / "docs" / "api.md"
    examples = re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    monkeypatch.chdir(tmp_path)
    exec("\n".join(examples), {})
    assert listing() == ["pines.clk", "pines.hdr", "pines.img", "pines.png"]
