import hashlib

import pytest

pytest.register_assert_rewrite("consumer")

from consumer import Module, Package  # noqa: E402


@pytest.fixture(scope="session")
def module(tmp_path_factory):
    """All tests share one server, since starting one costs more than most of them."""
    module = Module.create(tmp_path_factory.mktemp("shared"))
    yield module
    module.close()


@pytest.fixture
def package(module, request):
    return Package(module, "p" + hashlib.sha256(request.node.nodeid.encode()).hexdigest()[:8])


@pytest.fixture
def second_module(tmp_path):
    """Another checkout, with a server and an output base of its own."""
    module = Module.create(tmp_path)
    yield module
    module.close()
