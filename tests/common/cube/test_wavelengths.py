import pytest

from cubelink.common.cube.wavelengths import SpectralAxis, nanometres_of


@pytest.mark.parametrize(
    ("values", "units", "nanometres", "label"),
    [
        ("500, 2000", "Nanometers", [500, 2000], "wavelength (nm)"),
        ("50, 20", "nm", [50, 20], "wavelength (nm)"),
        ("0.5, 2", "µm", [500, 2000], "wavelength (nm)"),
        ("0,5; 2,0", "MICRONS", [500, 2000], "wavelength (nm)"),
        ("5000, 20000", "Angstroms", [500, 2000], "wavelength (nm)"),
        ("0.5, 2", "Unknown", [500, 2000], "wavelength (nm)"),
        ("500, 2000", "", [500, 2000], "wavelength (nm)"),
        ("1000, 500", "Wavenumber", [10000, 20000], "Wavenumber"),
        ("299.792458, 599.584916", "ghz", [1e6, 5e5], "GHz"),
        ("500, 600", "Index", None, "Index"),
        ("1, 2", "", None, "Index"),
        ("500", "nm", None, "band"),
    ],
)
def test_the_header_gives_the_units(values, units, nanometres, label):
    fields = {"wavelength": f"{{{values}}}", "Wavelength_Units": units}
    found = nanometres_of(fields, 2)
    assert (None if found is None else found.round(3).tolist()) == nanometres
    assert SpectralAxis.of(fields, 2).label == label
