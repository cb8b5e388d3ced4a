"""nginx as an ordinary load balancer: it ends TLS, and takes the replicas in turn."""

import os
from collections.abc import Sequence
from pathlib import Path

from .https import HOST, free_port
from .lab import Lab
from .process import Process
from .server import Server

NGINX = """
{user}
daemon off;
master_process off;
pid balancer.pid;
error_log stderr notice;
events {{ worker_connections 16384; }}
http {{
  access_log off;
  client_body_temp_path balancer-temp;
  proxy_temp_path balancer-temp;
  fastcgi_temp_path balancer-temp;
  uwsgi_temp_path balancer-temp;
  scgi_temp_path balancer-temp;
  upstream replicas {{ {servers} }}
  server {{
    listen {host}:{port} ssl backlog=4096;
    ssl_certificate {certificate};
    ssl_certificate_key {key};
    location / {{
      proxy_pass https://replicas;
      proxy_http_version 1.1;
      proxy_set_header Upgrade $http_upgrade;
      proxy_set_header Connection $http_connection;
    }}
  }}
}}
"""


class Balancer:
    def __init__(self, lab: Lab, replicas: Sequence[Server], certificate: Path, key: Path) -> None:
        self._lab = lab
        port = free_port()
        self.url = f"https://{HOST}:{port}"
        text = NGINX.format(
            user="user root;" if os.geteuid() == 0 else "",
            servers=" ".join(f"server {HOST}:{replica.port};" for replica in replicas),
            host=HOST,
            port=port,
            certificate=certificate,
            key=key,
        )
        self._config = lab.write("balancer.conf", text)
        self._process = self._start()

    def _start(self) -> Process:
        flags = ["-p", str(self._lab.dir), "-c", str(self._config), "-e", "stderr"]
        return self._lab.start("balancer", "nginx", *flags, ready="getrlimit")

    def restart(self) -> None:
        """Cuts every connection."""
        self._process.stop()
        self._process = self._start()
