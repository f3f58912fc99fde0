"""Why a download failed, and what to do about it.

Corpora come through requests and encoders through httpx, so errors are told apart by name.
"""

from collections.abc import Iterator
from http import HTTPStatus
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

_UNREACHABLE = {"ConnectError", "ConnectTimeout", "NewConnectionError", "ProxyError"}
_DROPPED = {"ProtocolError", "ReadError", "ReadTimeout", "ReadTimeoutError"}


def explain(error: BaseException, url: str) -> str:
    """Sentences to follow "cannot download X:". They never hold a proxy's password."""
    causes = list(_causes(error))
    kinds = {kind.__name__ for cause in causes for kind in type(cause).__mro__}
    text = " ".join(map(str, causes))
    host, proxy, status = urlsplit(url).hostname, _proxy_variable(url), _status(causes)
    if proxy and "socks" in text.lower() and not kinds & (_UNREACHABLE | _DROPPED):
        return (
            f"{proxy} names a SOCKS proxy. Write it as socks5://HOST:PORT, "
            "and run 'pip install pysocks socksio'."
        )
    if status == HTTPStatus.PROXY_AUTHENTICATION_REQUIRED or (
        "ProxyError" in kinds and ": 407 " in f": {text}"
    ):
        return (
            "the proxy wants a login (407). "
            f"Set {proxy or 'HTTPS_PROXY'} to http://USER:PASSWORD@HOST:PORT."
        )
    if "CERTIFICATE_VERIFY_FAILED" in text:
        return (
            f"the certificate of {host} is not trusted. If your network inspects HTTPS, set "
            "SSL_CERT_FILE and REQUESTS_CA_BUNDLE to the file with its certificate."
        )
    if status:
        busy = status == HTTPStatus.TOO_MANY_REQUESTS or status >= HTTPStatus.INTERNAL_SERVER_ERROR
        return f"{host} answered with HTTP {status}." + (" Try again later." if busy else "")
    if kinds & _UNREACHABLE and proxy:
        return f"{host} cannot be reached through the proxy. Check {proxy}."
    if kinds & _UNREACHABLE:
        return f"{host} cannot be reached. Check the network, or set HTTPS_PROXY if it has a proxy."
    if kinds & _DROPPED:
        return "the connection was lost. Run the command again."
    return " ".join(str(error).split()).rstrip(".") + "."


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def _status(causes: list[BaseException]) -> int | None:
    responses = (getattr(cause, "response", None) for cause in causes)
    return next((response.status_code for response in responses if response is not None), None)


def _proxy_variable(url: str) -> str | None:
    """The name of the setting that sends `url` through a proxy."""
    address, proxies = urlsplit(url), getproxies()
    if proxy_bypass(address.netloc):
        return None
    return next((f"{key.upper()}_PROXY" for key in (address.scheme, "all") if key in proxies), None)
