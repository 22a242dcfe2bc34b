"""No coroutine calls what may take long, itself or by way of plain functions. Such work goes to a thread.

Calls are followed by their imported names and through `self`, so one on any other object is not seen.
"""

import ast
import gc
import re
from pathlib import Path

import hestia

SLOW = re.compile(
    r"time\.sleep|subprocess\.(run|call|check_\w+)|socket\.(getaddrinfo|getfqdn|create_connection)"
    r"|os\.f?walk|shutil\.(rmtree|move|copy\w*)|tarfile\.open|zipfile\.ZipFile|hashlib\.file_digest"
    r"|hestia\.lib\.lock\.locked|hestia\.security\.walk\.walk|.*\.rglob|.*config\.set(_secret)?"
    r"|hestia\.security\.undo\.snapshot\.listing"
)
WHOLE_FILES = re.compile(r".*\.(read|write)_bytes|hestia\.lib\.text\.replace_file")
"""Slow in the gateway's coroutines, where a file may be anything that someone sends."""
ALLOWED = {
    "hestia.lib.lock.acquire": "It sleeps only when it is told to wait, which `acquire_async` does not.",
    "hestia.lib.logs.rotate": "It copies one log of bounded size, as a process starts.",
    "hestia.app.restore_swap.finish_swap": "It runs as the home is opened, before there is other work.",
    "hestia.security.sandbox._program": "It tries the sandbox once in a process.",
    "hestia.backup.restore.": "`hestia restore` has its loop to itself.",
    "hestia.service.update._take_over": "So has the last step of an update.",
    "hestia.interfaces.cli.channel_setup.": "So has `hestia gateway setup`.",
}
"""By how a function's name begins."""


def own_calls(node):
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
            if isinstance(child, ast.Call):
                yield ast.unparse(child.func)
            yield from own_calls(child)


def functions_in(module, source):
    """Each function's whole name, whether it is a coroutine, and the whole names of what it calls."""
    nodes, names = list(ast.walk(ast.parse(source))), {"self": module}
    defined = [node for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]
    names |= {node.name: f"{module}.{node.name}" for node in defined if node.col_offset == 0}
    for node in nodes:
        if isinstance(node, ast.ImportFrom):
            names |= {alias.asname or alias.name: f"{node.module}.{alias.name}" for alias in node.names}
    for node in defined:
        if not {"threaded", "atomic"} & set(map(ast.unparse, node.decorator_list)):  # The store's thread.
            parted = (call.partition(".") for call in own_calls(node))
            calls = {names.get(first, first) + dot + rest for first, dot, rest in parted}
            yield f"{module}.{node.name}", isinstance(node, ast.AsyncFunctionDef), calls


def blocking_calls(sources):
    gc.collect()  # Python 3.11 fails if a finalizer logs a traceback in the middle of `ast.parse`.
    found = [one for module, source in sources.items() for one in functions_in(module, source)]
    found = [one for one in found if not one[0].startswith(tuple(ALLOWED))]
    slow = {call: call for _, _, calls in found for call in calls if SLOW.fullmatch(call)}
    while more := {
        name: f"{name} > {slow[min(calls & slow.keys())]}"
        for name, is_coroutine, calls in found
        if not is_coroutine and name not in slow and calls & slow.keys()
    }:
        slow |= more
    return sorted(
        f"{name} > {slow.get(call, call)}"
        for name, is_coroutine, calls in found
        for call in calls
        if is_coroutine and (call in slow or (".gateway." in name and WHOLE_FILES.fullmatch(call)))
    )


def test_no_coroutine_reaches_a_slow_call():
    root = Path(hestia.__file__).parent
    sources = {
        ".".join(path.relative_to(root.parent).with_suffix("").parts).removesuffix(
            ".__init__"
        ): path.read_bytes()
        for path in root.rglob("*.py")
    }
    assert blocking_calls(sources) == []


def test_a_slow_call_is_found_through_another_module_but_not_in_a_thread():
    sources = {
        "tidy": "import shutil\ndef clear(path): shutil.rmtree(path)",
        "job": "from tidy import clear\nasync def bad(): clear(1)\nasync def good(): await to_thread(clear, 1)",
    }
    assert blocking_calls(sources) == ["job.bad > tidy.clear > shutil.rmtree"]
