"""The resume worker."""

from asklater.client.worker.loop import Worker

__all__ = ["Worker"]
