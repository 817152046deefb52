import pytest
from cases import FILE_NAMES

from kernelgen.cli.file_names import default_name, patterned_name


@pytest.mark.parametrize(("pattern", "params", "name"), FILE_NAMES)
def test_the_command_names_files_as_the_rules_do(pattern, params, name):
    found = patterned_name(pattern, params, ".cu") if pattern else default_name("k", params, ".cu")
    assert found == name
