"""`peer-jax demo`."""

from argparse import Namespace

from peer_jax.run import compile_cache
from peer_jax.run.demo import demo


def run(args: Namespace) -> None:
    compile_cache.enable()
    demo(args.out)
