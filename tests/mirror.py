"""A loopback web server that stands in for the sites of TFDS's data sets."""

import contextlib
import socket
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer


@contextlib.contextmanager
def serve_to_tfds(folder, monkeypatch):
    """Points the real builders at `folder`, and fails if TFDS tries to reach anything else."""
    from tensorflow_datasets.core.utils import gcs_utils
    from tensorflow_datasets.image_classification import cifar, mnist
    from tensorflow_datasets.image_classification.cifar10_n import cifar10_n

    server = ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)
    )
    url = f"http://127.0.0.1:{server.server_port}/"
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(mnist.FashionMNIST, "URL", url)
    for builder in (cifar.Cifar10, cifar.Cifar100, cifar10_n.Cifar10N):

        def mirrored(self, original=builder._cifar_info.fget):
            info = original(self)
            return info._replace(url=url + info.url.rsplit("/", 1)[1])

        monkeypatch.setattr(builder, "_cifar_info", property(mirrored))

    strays = []
    resolve = socket.getaddrinfo

    def refuse(target):
        strays.append(target)
        raise OSError(f"{target} is not the test's server")

    def resolve_server(host, port, *args, **kwargs):
        return (
            resolve(host, port, *args, **kwargs)
            if (host, port) == server.server_address
            else refuse(host)
        )

    monkeypatch.setattr(socket, "getaddrinfo", resolve_server)
    # TensorFlow reaches Google's buckets without Python's sockets.
    monkeypatch.setattr(gcs_utils, "exists", refuse)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield
    finally:
        server.shutdown()
        server.server_close()
    assert not strays
