"""What the engine needs of a resource that workflows share. The host decides how large it is and who gets it."""

from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Protocol


class Budget(Protocol):
    """A holder is a workflow's id, or something finer where one workflow stands for many users."""

    def try_take(self, holder: str, amount: int = 1) -> bool: ...

    async def take(self, holder: str, amount: int = 1) -> None: ...

    def charge(self, holder: str, amount: int = 1) -> None: ...

    def release(self, holder: str, amount: int = 1) -> None: ...

    def holding(self, holder: str, amount: int = 1) -> AbstractAsyncContextManager[None]: ...


class _Unlimited:
    def try_take(self, holder: str, amount: int = 1) -> bool:
        return True

    async def take(self, holder: str, amount: int = 1) -> None:
        pass

    def charge(self, holder: str, amount: int = 1) -> None:
        pass

    def release(self, holder: str, amount: int = 1) -> None:
        pass

    def holding(self, holder: str, amount: int = 1) -> AbstractAsyncContextManager[None]:
        return nullcontext()


UNLIMITED: Budget = _Unlimited()  # where nothing is shared, as in a command that checks a file
