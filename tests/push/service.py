"""A push service on the loopback, with the browser's half of RFC 8291 and the service's half of RFC 8292."""

import json
import os
import re
import threading
from base64 import urlsafe_b64decode, urlsafe_b64encode
from http.server import BaseHTTPRequestHandler, HTTPServer

import jwt
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat


def _point(data):
    return ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), data)


def _spelled(data):
    return urlsafe_b64encode(data).decode().rstrip("=")


class PushService:
    def __init__(self):
        self.status, self.messages, self.signers = 201, [], set()
        self._key, self._auth = ec.generate_private_key(ec.SECP256R1()), os.urandom(16)
        self._public = self._key.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
        service = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["content-length"]))
                if service.status == 201:
                    service._take(self.headers, body)
                self.send_response(service.status)
                self.send_header("content-length", "0")
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = HTTPServer(("127.0.0.1", 0), Handler)
        self.host = f"127.0.0.1:{self._server.server_port}"
        self.endpoint = f"http://{self.host}/to/phone"
        self.keys = {"p256dh": _spelled(self._public), "auth": _spelled(self._auth)}

    def _take(self, headers, body):
        signed, signer = re.fullmatch(r"vapid t=(\S+), k=(\S+)", headers["authorization"]).groups()
        jwt.decode(signed, _point(urlsafe_b64decode(signer + "==")), ["ES256"], audience="http://127.0.0.1")
        assert headers["content-encoding"] == "aes128gcm" and int(headers["ttl"]) > 0 and len(body) <= 4096
        salt, sender, sealed = body[:16], body[21 : 21 + body[20]], body[21 + body[20] :]
        shared = self._key.exchange(ec.ECDH(), _point(sender))
        material = HKDF(SHA256(), 32, self._auth, b"WebPush: info\0" + self._public + sender).derive(shared)
        key = HKDF(SHA256(), 16, salt, b"Content-Encoding: aes128gcm\0").derive(material)
        nonce = HKDF(SHA256(), 12, salt, b"Content-Encoding: nonce\0").derive(material)
        self.signers.add(signer)
        self.messages.append(json.loads(AESGCM(key).decrypt(nonce, sealed, None).rstrip(b"\0")[:-1]))

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
