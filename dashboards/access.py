"""Who may open the dashboard. It holds production text, so only loopback is open by default."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from typing import Self

from shadowscore.scorer.errors import InputError

PASSWORD = "SHADOWSCORE_DASHBOARD_PASSWORD"
USER_HEADER = "SHADOWSCORE_DASHBOARD_USER_HEADER"
PROXIES = "SHADOWSCORE_DASHBOARD_PROXIES"

_SHORTEST_PASSWORD = 12


@dataclass(frozen=True, slots=True)
class Access:
    """With neither a password nor a proxy, only requests addressed to loopback are answered."""

    password: str | None = field(default=None, repr=False)
    user_header: str | None = None
    proxies: tuple[IPv4Network | IPv6Network, ...] = ()
    """The peers whose `user_header` is believed."""

    @classmethod
    def from_environment(cls, env: Mapping[str, str]) -> Self:
        password, header = env.get(PASSWORD), env.get(USER_HEADER)
        if password is not None and len(password) < _SHORTEST_PASSWORD:
            raise InputError(f"{PASSWORD} needs at least {_SHORTEST_PASSWORD} characters.")
        try:
            listed = env.get(PROXIES, "").replace(",", " ").split()
            proxies = tuple(ip_network(one, strict=False) for one in listed)
        except ValueError as error:
            raise InputError(f"{PROXIES}: {error}. Write it like 10.0.0.5,10.1.0.0/16.") from None
        if bool(header) != bool(proxies):
            raise InputError(
                f"Set both {USER_HEADER} and {PROXIES}: anyone can send a header, "
                "so it is believed only from the proxy's addresses."
            )
        return cls(password, header, proxies)

    @property
    def protected(self) -> bool:
        return bool(self.password or self.user_header)

    def trusts(self, peer: str) -> bool:
        return any(ip_address(peer) in network for network in self.proxies)


def is_loopback(host: str) -> bool:
    """By its text alone: a name that resolves to loopback today may belong to a stranger."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
