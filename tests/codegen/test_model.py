from cases import VALUE_TEXTS

from kernelgen.model import Target, value_text

LIBRARY = Target(id="@m//p:my-lib", label="//p:my-lib", name="my-lib")


def test_values_have_the_text_that_the_rules_give_them():
    assert [value_text(value) for value, _ in VALUE_TEXTS] == [text for _, text in VALUE_TEXTS]


def test_symbols_are_distinct_identifiers():
    values = ["a b", "a_b", "a-b", "", "é", "x" * 500, "x" * 501, 1, "1", -1, True, "true"]
    values += [1.0, None, "none", (1,), (1, 1), ((1,), 1), "(1)"]
    symbols = [LIBRARY.symbol({"axis": value}) for value in values]
    assert len(set(symbols)) == len(values)
    for symbol in symbols:
        assert symbol.isascii() and symbol.isidentifier() and "__" not in symbol


def test_a_symbol_depends_on_the_library_but_not_on_how_it_is_reached():
    params = {"a": 1, "b": 2}
    as_dependency = Target(id=LIBRARY.id, label="@@m+//p:my-lib", name="my-lib")
    namesake = Target(id="@m//q:my-lib", label="//q:my-lib", name="my-lib")
    assert as_dependency.symbol({"b": 2, "a": 1}) == LIBRARY.symbol(params)
    assert namesake.symbol(params) != LIBRARY.symbol(params)
