import pytest

from quzenixd.config.load import load
from quzenixd.config.sources import Sources
from quzenixd.errors import BadConfig


@pytest.fixture
def read(tmp_path):
    def read(text, **files):
        for name, content in {"config": text, **files}.items():
            path = tmp_path / f"{name}.yaml"
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load(Sources(tmp_path / "config.yaml"), wants_changes=True)

    return read


@pytest.fixture
def errors(read, tmp_path):
    def errors(text, **files):
        with pytest.raises(BadConfig) as caught:
            read(text, **files)
        return str(caught.value).replace(f"{tmp_path}/", "")

    return errors
