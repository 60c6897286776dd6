"""JupyterHub for test_class.py: on loopback, with each user's server under the uid in their name."""

import json
import os
from collections.abc import Callable
from typing import Any

from jupyterhub.spawner import LocalProcessSpawner

settings = json.loads(os.environ["HUB_SETTINGS"])
c: Any = globals()["get_config"]()


class Spawner(LocalProcessSpawner):  # type: ignore[misc]
    """The usual spawner, for users who have no account."""

    def user_env(self, env: dict[str, str]) -> dict[str, str]:
        return {**env, "USER": self.user.name, "HOME": f"{settings['homes']}/{self.user.name}"}

    def make_preexec_fn(self, name: str) -> Callable[[], None]:
        def become() -> None:
            uid = int(name.removeprefix("student"))
            os.setgroups([])
            os.setgid(uid)
            os.setuid(uid)
            os.chdir(f"{settings['homes']}/{name}")

        return become


c.JupyterHub.spawner_class = Spawner
c.JupyterHub.authenticator_class = "null"
c.JupyterHub.bind_url, c.JupyterHub.hub_bind_url, c.ConfigurableHTTPProxy.api_url = settings["urls"]
c.JupyterHub.services = [{"name": "test", "api_token": settings["token"]}]
c.JupyterHub.load_roles = [
    {"name": "test", "services": ["test"], "scopes": ["admin:users", "admin:servers", "access:servers"]}
]
c.Spawner.http_timeout = 120

# The one line that Tensorbook needs.
c.Spawner.environment = {"JUPYTER_PATH": f"{settings['prefix']}/share/jupyter"}
