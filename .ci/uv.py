"""Runs uv with the indexes, wheel folders and certificates that pip is configured to use, which uv would ignore."""

import ast
import os
import subprocess
import sys

VARIABLES = {
    "index-url": "UV_INDEX_URL",
    "extra-index-url": "UV_EXTRA_INDEX_URL",
    "find-links": "UV_FIND_LINKS",
    "trusted-host": "UV_INSECURE_HOST",
    "cert": "SSL_CERT_FILE",
    "client-cert": "SSL_CLIENT_CERT",
    "proxy": "ALL_PROXY",
}


def pip_settings():
    """As `pip install` sees them: the environment overrides the section `install`, and that overrides `global`."""
    listed = subprocess.check_output([sys.executable, "-m", "pip", "config", "list"], text=True)
    settings = {}
    for section in ("global.", "install.", ":env:."):
        for line in listed.splitlines():
            if line.startswith(section):
                name, _, value = line.removeprefix(section).partition("=")
                settings[name] = ast.literal_eval(value)
    return settings


def main():
    for name, value in pip_settings().items():
        if name == "find-links":
            os.environ.setdefault(VARIABLES[name], ",".join(value.split()))
        elif name in VARIABLES:
            os.environ.setdefault(VARIABLES[name], " ".join(value.split()))
    os.environ.setdefault("UV_INDEX_STRATEGY", "unsafe-best-match")  # pip's rule: the best version on any index
    os.environ.setdefault("UV_SYSTEM_CERTS", "true")
    os.environ.setdefault("UV_HTTP_TIMEOUT", "180")
    os.execv(sys.executable, [sys.executable, "-P", "-m", "uv", *sys.argv[1:]])


if __name__ == "__main__":
    main()
