"""The shipped ACL, and a server that loads it and speaks only TLS."""

import re
import subprocess
from hashlib import sha256
from pathlib import Path
from urllib.parse import quote

import redis

from asklater.runtime.embedded import queue_program
from asklater.runtime.queue_access import HOST
from tests.support.servers import RedisServer

ACL = Path(__file__).parents[2] / "deploy" / "users.acl"
PASSWORDS = {"service": "service/s3cret@#", "agent": "agent-s3cret", "admin": "admin-s3cret"}


def filled_acl():
    def digest(placeholder):
        return sha256(PASSWORDS[placeholder[1].lower()].encode()).hexdigest()

    return re.sub(r"([A-Z]+)_PASSWORD_SHA256", digest, ACL.read_text())


def rules_of(user):
    """As arguments for ACL SETUSER, which takes each bracket as one."""
    return re.findall(r"\([^)]*\)|\S+", re.search(f"^user {user} (.*)", filled_acl(), re.MULTILINE)[1])


def signed_in(url, user):
    return url.replace("//", f"//{user}:{quote(PASSWORDS[user], safe='')}@", 1)


def refusals(admin):
    # redis-py introduces itself with CLIENT, and ignores a refusal.
    return [entry for entry in admin.acl_log() if not entry["object"].startswith("client")]


class LockedRedis(RedisServer):
    def __init__(self, certified_for=f"IP:{HOST}"):
        super().__init__()
        self.certificate = self.folder / "cert.pem"
        request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1"
        request += f" -keyout key.pem -out cert.pem -subj /CN=test -addext subjectAltName={certified_for}"
        subprocess.run(request.split(), cwd=self.folder, check=True, capture_output=True)
        (self.folder / "users.acl").write_text(
            f"{filled_acl()}user admin on >{PASSWORDS['admin']} ~* &* +@all\n"
        )

    @property
    def url(self):
        return f"rediss://{HOST}:{self.port}/1?ssl_ca_certs={self.certificate}"

    def client(self):
        return redis.Redis.from_url(signed_in(self.url, "admin"), protocol=2, ssl_check_hostname=False)

    def _spawn(self, **options):
        flags = f"--bind {HOST} --port 0 --tls-port {self.port} --tls-auth-clients no --aclfile users.acl"
        flags += " --tls-cert-file cert.pem --tls-key-file key.pem"
        return subprocess.Popen([queue_program(print), *flags.split(), "--save", ""], **options)
