"""The TypeScript client as a package."""

import pytest

from tests.typescript.programs import BUN, NODE


@pytest.mark.parametrize("engine", [NODE, BUN], ids=["node", "bun"])
def test_it_is_imported_by_its_name(programs, engine):
    source = """
        import { BusEvent } from "rp-dag-client";
        console.log(new BusEvent("a", Buffer.from("[17]")).json()[0]);
    """
    assert programs.run(source, engine=engine) == ("17\n", "")
