"""Downloads one sdist or wheel from where pip would look for it: download.py FILE_NAME OUTPUT."""

import ast
import os
import ssl
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import cast

import httpx2
from unearth import PackageFinder
from unearth.auth import MultiDomainBasicAuth
from unearth.fetchers import Fetcher, PyPIClient

Settings = Mapping[str, str]

# The sections of pip's settings that apply to a download. The later one wins.
SECTIONS = ["global", "download", ":env:"]


def pip_settings() -> Settings:
    listing = subprocess.check_output(
        [sys.executable, "-m", "pip", "config", "list"],
        env=os.environ | {"PIP_QUIET": "0"},
        text=True,
    )
    return {
        name.removeprefix(section + "."): ast.literal_eval(value)
        for section in SECTIONS
        for name, _, value in (line.partition("=") for line in listing.splitlines())
        if name.startswith(section + ".")
    }


def index_urls(settings: Settings) -> list[str]:
    if settings.get("no-index", "").lower() in {"1", "on", "t", "true", "y", "yes"}:
        return []
    # Without any source, unearth looks where pip does by default.
    default = PackageFinder().sources[0]["url"]
    return [settings.get("index-url", default), *settings.get("extra-index-url", "").split()]


def open_client(settings: Settings) -> PyPIClient:
    context = httpx2.create_ssl_context()
    if certificates := settings.get("cert") or os.environ.get("REQUESTS_CA_BUNDLE"):
        context = ssl.create_default_context(cafile=os.path.expanduser(certificates))
    if "client-cert" in settings:
        context.load_cert_chain(os.path.expanduser(settings["client-cert"]))
    client = PyPIClient(
        trusted_hosts=settings.get("trusted-host", "").split(),
        verify=context,
        proxy=settings.get("proxy") or None,
        timeout=float(settings.get("timeout") or settings.get("default-timeout") or 15),
        follow_redirects=True,
    )
    client.auth = MultiDomainBasicAuth(index_urls=index_urls(settings), prompting=False)
    return client


def download(file_name: str, output: Path, settings: Settings) -> None:
    project = file_name.partition("-")[0]
    with open_client(settings) as client:
        # unearth's own client does not match the annotations of its protocol.
        finder = PackageFinder(cast(Fetcher, client), ignore_compatibility=True)
        finder.sources.clear()
        for location in settings.get("find-links", "").split():
            finder.add_find_links(os.path.expanduser(location))
        for url in index_urls(settings):
            finder.add_index_url(url)

        links = [package.link for package in finder.find_all_packages(project, allow_yanked=True)]
        link = next((link for link in links if link.filename == file_name), None)
        if link is None:
            offered = ", ".join(sorted({link.filename for link in links})) or "none"
            sys.exit(f"pip's indexes and links have no {file_name}; their files are: {offered}")
        with client.stream("GET", link.normalized) as response, output.open("wb") as file:
            response.raise_for_status()
            file.writelines(response.iter_bytes())


if __name__ == "__main__":
    download(sys.argv[1], Path(sys.argv[2]), pip_settings())
