"""A made-up service whose frames have lines."""

from __future__ import annotations

from typing import Any

from made_up import At, Frame, Log, Module

SHOP, CORE = Module("Shop.dll"), Module("System.Private.CoreLib.dll", 0)
KESTREL = Module("Microsoft.AspNetCore.Server.Kestrel.Core.dll", 0)
CART, CLOSURE = "/src/Shop/Cart.cs", "Shop.Cart+<>c__DisplayClass3_0"
LIST = "System.Collections.Generic.List<T>"

POOL = [
    At("System.Threading.Thread.StartCallback", CORE),
    At("System.Threading.ThreadPoolWorkQueue.Dispatch", CORE),
    At("Microsoft.AspNetCore.Server.Kestrel.HttpProtocol.ProcessRequests", KESTREL),
]
HANDLE = At("Shop.Api.Handle", SHOP, "C:\\src\\Shop\\Api.cs", 10)
RESIZE = [At(f"{LIST}.{name}", CORE) for name in ("Add", "AddWithResize", "Grow", "set_Capacity")]


def cart(method: str, line: int, reason: str = "", **more: Any) -> At:
    return At(f"Shop.Cart.{method}", SHOP, CART, line, reason, **more)


def shop_log() -> Log:
    """1,600 bytes and 10 samples."""
    log = Log(hz=100)
    log.process(7, "Shop")
    find = cart("Find", 70, "closure", inlined=True, inferred=True)
    sites: list[tuple[list[Frame], int]] = [
        ([cart("Add", 42), *RESIZE, "System.Int32[]"], 500),
        ([cart("Add", 44, "box"), "System.Int32"], 300),
        ([cart("Add", 45, "box"), "System.Int32"], 100),
        ([cart("Add", 46), find, CLOSURE], 250),
        ([cart("Name", 60), At("System.String.Concat", CORE), "System.String"], 400),
    ]
    for stack, size in sites:
        log.alloc(1, [*POOL, HANDLE, *stack], size)
    log.alloc(2, [*POOL[:2], POOL[2]._replace(reason="array"), "System.Byte[]"], 50)
    for depth in [5] * 5 + [1] + [0] * 3:
        log.sample(3, [*POOL, HANDLE, *[cart("Add", 42), *RESIZE][:depth]])
    log.sample(4, POOL)
    return log
