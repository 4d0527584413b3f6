"""Sites by line, their reasons, the user's code, and the views of a stack."""

import csv
import json
import re
from pathlib import Path

import pytest
from consumers import pprof
from harness import ALLOCBPF, output_of, report_of, run, stacks_of
from made_up import DAMAGED, FOUND, MISSING, OTHER_BUILD, WINDOWS_PDB, At, Log, Module
from shop_log import CART, CLOSURE, CORE, HANDLE, LIST, POOL, RESIZE, SHOP, cart, shop_log

SERVICES = "System.Runtime.CompilerServices"
BOX = f"{SERVICES}.AsyncTaskMethodBuilder<Int32>+AsyncStateMachineBox<Shop.Cart+<Pay>d__1>"
REQUESTS = POOL[2].method


@pytest.fixture
def shop():
    return shop_log().close(100, "shop.mlpd")


def log_of(*stacks, runtime="Test"):
    """The first has the most bytes, and so on."""
    log = Log()
    log.process(7, "Shop", runtime=runtime)
    for i, stack in enumerate(stacks):
        log.alloc(1, stack, 100 * (len(stacks) - i))
    return log.close(100, "made.mlpd")


def sites_of(log, *options, keys="method line reason bytes"):
    rows = report_of(log, *options)["alloc"]["sites"]
    return [tuple(row[key] for key in keys.split()) for row in rows]


def charged(log, *options):
    return [method for method, in sites_of(log, *options, keys="method")]


def text_of(log, *options):
    return run(ALLOCBPF, "report", log, *options).stdout


def section(text, title):
    """Its lines after the headings, with single spaces."""
    lines = text.split(f"\n{title}")[1].split("\n\n")[0].splitlines()
    return [" ".join(line.split()) for line in lines[2:]]


def test_bytes_are_charged_to_the_innermost_line_of_the_users_code(shop):
    alloc = report_of(shop)["alloc"]

    assert sites_of(shop, keys="method file line type reason count bytes inferred") == [
        ("Shop.Cart.Add", CART, 42, "System.Int32[]", "call", 1, 500, False),
        ("Shop.Cart.Name", CART, 60, "System.String", "concat", 1, 400, False),
        ("Shop.Cart.Add", CART, 44, "System.Int32", "box", 1, 300, False),
        ("Shop.Cart.Find", CART, 70, CLOSURE, "closure", 1, 250, True),
        ("Shop.Cart.Add", CART, 45, "System.Int32", "box", 1, 100, False),
        (REQUESTS, "", 0, "System.Byte[]", "array", 1, 50, False),
    ]
    assert sum(row["bytes"] for row in alloc["sites"]) == alloc["bytes"] == 1600
    assert all(row["bytes_low"] == row["bytes"] == row["bytes_high"] for row in alloc["sites"])


def test_so_are_cpu_samples(shop):
    lines = report_of(shop)["cpu"]["lines"]

    assert [(row["method"], row["line"], row["samples"]) for row in lines] == [
        ("Shop.Cart.Add", 42, 6),
        ("Shop.Api.Handle", 10, 3),
        (REQUESTS, 0, 1),
    ]
    assert all(row["samples_low"] <= row["samples"] < row["samples_high"] for row in lines)


def test_the_doubts_of_a_lines_stacks_add_up():
    log = Log(exact=0)
    log.process(7, "Shop")
    for method, signs in ("Same", [1, 1]), ("Opposite", [1, -1]):
        for callee, sign in zip(RESIZE, signs):
            log.estimate(1, [cart(method, 1), callee, method], 640000, [sign, -sign])
    alloc = report_of(log.close(100, "a.mlpd"))["alloc"]
    opposite, same = alloc["sites"]

    assert same["bytes_high"] == pytest.approx(1280000 * 1.034, rel=0.001)
    assert same["bytes_low"] == alloc["types"][1]["bytes_low"]
    assert opposite["bytes_high"] == pytest.approx(1280000, abs=5)


@pytest.mark.parametrize("table, part", [("sites", "alloc"), ("lines", "cpu")])
def test_csv_has_the_rows_of_json(shop, table, part):
    rows = csv.DictReader(text_of(shop, "-f", "csv", "--table", table).splitlines())

    assert list(rows) == [
        {key: cell if isinstance(cell, str) else json.dumps(cell) for key, cell in row.items()}
        for row in report_of(shop)[part][table]
    ]


def test_the_text_opens_with_the_sites_and_the_cures_of_those_that_it_shows(shop):
    text = text_of(shop, "--top", 3)
    *rows, concat, box = section(text, "Allocation sites")

    assert text.split("\n\n")[1].startswith("Allocation sites")
    assert rows == [
        "500 B 31.2% call Cart.cs:42 Shop.Cart.Add System.Int32[]",
        "400 B 25.0% concat Cart.cs:60 Shop.Cart.Name System.String",
        "300 B 18.8% box Cart.cs:44 Shop.Cart.Add System.Int32",
    ]
    assert concat.startswith("concat: ") and box.startswith("box: ")
    assert section(text, "CPU by line")[1].endswith("30.0% Api.cs:10 Shop.Api.Handle")
    assert text_of(shop).count("box: ") == 1


@pytest.mark.parametrize(
    "callee, type, reason",
    [
        ("System.String.Concat", "System.String", "concat"),
        (
            f"{SERVICES}.DefaultInterpolatedStringHandler.ToStringAndClear",
            "System.String",
            "concat",
        ),
        (f"{SERVICES}.DefaultInterpolatedStringHandler.Grow", "System.Char[]", "call"),
        (f"{SERVICES}.AsyncTaskMethodBuilder<T>.SetResult", "System.Threading.Tasks.Task", "async"),
        (f"{SERVICES}.AsyncValueTaskMethodBuilder.AwaitUnsafeOnCompleted", BOX, "async"),
        ("System.Linq.Enumerable.Where", "System.Linq.Enumerable+<>c__DisplayClass1_0", "call"),
        (None, BOX, "async"),
        (None, CLOSURE, "closure"),
        (None, "Shop.Cart<A.B+<>c>+<Add>c__AnonStorey0", "closure"),
        (None, "Shop.Cart+<All>d__4", "iterator"),
        (None, "Shop.Cart+<Pay>d__1", "async"),
        (None, "Shop.Cart+<>c", ""),
        (None, f"{CLOSURE}[]", ""),
        (None, f"System.Func<{CLOSURE}>", ""),
        (None, "System.Int32", ""),
    ],
)
def test_a_reason_that_was_not_recorded(callee, type, reason):
    frames = [At(callee, CORE), At("System.Inner.Make", CORE, reason="new")] if callee else []
    running = [f"{SERVICES}.AsyncMethodBuilderCore.Start", "Shop.Cart+<Pay>d__1.MoveNext", "T"]
    log = log_of([cart("Add", 1), *frames, type], running)

    for options in [], ["--just-my-code"]:
        assert sites_of(log, *options)[0] == ("Shop.Cart.Add", 1, reason, 200)


@pytest.mark.parametrize(
    "frame, is_mine",
    [
        (At("Microsoft.CodeAnalysis.Parse", Module("Microsoft.CodeAnalysis.dll")), True),
        (At("Microsoft.Extensions.DependencyInjection.Shop.Add", SHOP), True),
        (At("Systems.Run", Module("Systems.dll")), True),
        (At("Interop+Sys.Read", CORE), False),
        (At("A.B", Module("System.dll")), False),
        (At("A.B", Module("mscorlib.dll")), False),
        (At("A.B", Module("Microsoft.Extensions.Logging.dll")), False),
        (At("A.B", Module("Microsoft.Net.Http.Headers.dll")), False),
        (At("compress", Module("libshop.so"), native=True), False),
        ("Monopoly.Board.Move", True),
        ("Microsoft.AspNetCore.Routing.Match", False),
        ("DynamicMethod.lambda_method1", False),
        ("qsort_r", False),
        ("do_syscall_64_[k]", False),
        ("[stub]", False),
    ],
)
def test_whose_a_frame_is(frame, is_mine):
    name = frame if isinstance(frame, str) else frame.method

    assert charged(log_of([HANDLE, frame, "T"])) == [name if is_mine else HANDLE.method]


def test_native_code_is_the_users_only_without_a_runtime():
    main = At("main", Module("shop", MISSING), "/src/shop.c", 5, native=True)
    stack = [main, At("qsort", Module("libc.so.6", MISSING), native=True), "libm.so.6+0x10", "T"]

    assert charged(log_of(stack)) == ["libm.so.6+0x10"]
    assert charged(log_of(stack), "--my-code", "shop") == ["main"]
    assert sites_of(log_of(stack, runtime="")) == [("main", 5, "call", 100)]
    assert report_of("made.mlpd")["warnings"] == []


@pytest.mark.parametrize(
    "patterns, method",
    [
        (["ACME.Web.DLL"], "Site.Page.Get"),
        (["acme"], "Json.Writer.Put"),
        (["site"], "Site.Page.Get"),
        (["Site.Page"], "Site.Page.Get"),
        (["*web"], "Site.Page.Get"),
        (["site.", "System.Collections"], f"{LIST}.Add"),
    ],
)
def test_my_code_names_assemblies_or_namespaces(patterns, method):
    frames = [
        At("Site.Page.Get", Module("Acme.Web.dll")),
        At("Json.Writer.Put", Module("Acme.Json.dll")),
        At("Sitemap.Add", SHOP),
    ]
    log = log_of([*frames, RESIZE[0], "System.Array.Resize", "T"])
    options = [word for pattern in patterns for word in ("--my-code", pattern)]

    assert charged(log, *options) == [method]
    assert not any("matches" in text for text in report_of(log, *options)["warnings"])


def test_a_pattern_for_my_code_that_matches_nothing_is_named(shop):
    (warning,) = report_of(shop, "--my-code", "Shop", "--my-code", "Shpo")["warnings"]

    assert warning.startswith("nothing matches --my-code Shpo.")


def test_just_my_code_leaves_other_frames_out_of_every_stack(shop):
    methods = report_of(shop, "--just-my-code")["alloc"]["methods"]

    assert stacks_of(shop, "--just-my-code", "--metric", "cpu") == {
        ("Shop.Api.Handle", "Shop.Cart.Add"): 6,
        ("Shop.Api.Handle",): 3,
        (REQUESTS,): 1,
    }
    assert [(row["name"], row["self_bytes"], row["total_bytes"]) for row in methods] == [
        ("Shop.Cart.Add", 900, 1150),
        ("Shop.Cart.Name", 400, 400),
        ("Shop.Cart.Find", 250, 250),
        (REQUESTS, 50, 50),
        ("Shop.Api.Handle", 0, 1550),
    ]
    assert sites_of(shop, "--just-my-code") == sites_of(shop)


def test_a_hidden_methods_calls_are_not_its_callers():
    log = Log(exact=0, calls=1, noalloc=1)
    log.process(7, "Shop")
    log.call(0, "Shop.Run")
    for at_ms in 1, 3:
        log.call(at_ms, "System.Sort")
        log.call(at_ms + 1, "System.Sort", is_exit=True)
    log.call(10, "Shop.Run", is_exit=True)
    (row,) = report_of(log.close(20, "a.mlpd"), "--just-my-code")["calls"]

    assert (row["name"], row["count"], row["self_elapsed_ns"]) == ("Shop.Run", 1, 10_000_000)


def test_without_inlined_frames_the_callers_line_has_the_reason(shop):
    assert ("Shop.Cart.Add", 46, "closure", 250) in sites_of(shop, "--no-inlined")
    assert "Find" not in text_of(shop, "--no-inlined")


@pytest.mark.parametrize("view", [[], ["--just-my-code"], ["--no-inlined"], ["--my-code", "Api"]])
@pytest.mark.parametrize(
    "rule, size",
    [
        (["--method", "AddWithResize"], 500),
        (["--method", "Cart.Find"], 250),
        (["--ignore", "Shop.Cart.Find", "--ignore", "*.Concat"], 950),
    ],
)
def test_filters_and_limits_see_whole_stacks(shop, view, rule, size):
    result = run(ALLOCBPF, "report", shop, "-f", "json", "--fail-on-alloc", *rule, *view)
    report = json.loads(result.stdout)

    assert result.returncode == 3 and report["limits"]["bytes"] == size
    assert sum(row["bytes"] for row in report["alloc"]["sites"]) == size


def test_a_violation_names_its_lines(shop):
    rows = json.loads(text_of(shop, "--fail-on-alloc", "-f", "json"))["limits"]["violations"]

    assert [(row["method"], row["file"], row["line"], row["count"]) for row in rows[:2]] == [
        ("Shop.Cart.Add", CART, 42, 1),
        ("Shop.Cart.Add", CART, 44, 2),
    ]
    assert "400 bytes\n    at Shop.Cart.Add in Cart.cs:44, 45\n" in text_of(shop, "--fail-on-alloc")


def test_one_warning_names_the_users_assemblies_without_symbols():
    states = [MISSING] * 6 + [OTHER_BUILD, WINDOWS_PDB, DAMAGED]
    stacks = [
        [At("A.B", Module(f"M{i}.dll", state)), *RESIZE, "T"] for i, state in enumerate(states)
    ]
    uncharged = [At("A.C", Module("Caller.dll", MISSING)), HANDLE, "T"]
    twice = [[At("A.D", Module("Both.dll", state)), "T"] for state in (MISSING, FOUND, DAMAGED)]
    missing, useless = report_of(log_of(*stacks, uncharged, *twice))["warnings"]

    assert missing.startswith("no lines for M0.dll, M1.dll, M2.dll, M3.dll and 2 more: no PDB")
    assert "DebugType=embedded" in missing and "--symbol-path DIR" in missing
    assert re.match(
        r"no lines for M6.dll \(.*another build\), M7.dll \(.*Windows.*\), M8.dll \(.*damaged\)\. ",
        useless,
    )
    assert run(ALLOCBPF, "diff", "made.mlpd", "made.mlpd").stderr == ""


@pytest.fixture
def overloads():
    return log_of(
        [cart("Add", 1, signature="(int)"), "T"],
        [cart("Add", 2, signature="(string)"), "T"],
        [cart("Drop", 3, signature="(string)"), "T"],
    )


def test_people_see_overloads_apart_and_scripts_as_one(overloads):
    rows = section(text_of(overloads), "Methods, exclusive")
    methods = report_of(overloads)["alloc"]["methods"]

    assert [row.split()[-1][10:] for row in rows] == ["Add(int)", "Add(string)", "Drop"]
    assert [(row["name"][10:], row["self_bytes"]) for row in methods] == [
        ("Add", 500),
        ("Drop", 100),
    ]
    Path("old.mlpd").write_bytes(overloads.read_bytes())
    assert "(int)" not in output_of(ALLOCBPF, "diff", "old.mlpd", log_of(["A.B", "T"]))


@pytest.mark.parametrize(
    "option, pattern, size",
    [
        ("--method", "cart.add(string)", 200),
        ("--method", "Add", 500),
        ("--ignore", "*string*", 600),
    ],
)
def test_only_a_pattern_with_a_signature_picks_an_overload(overloads, option, pattern, size):
    assert report_of(overloads, option, pattern)["alloc"]["bytes"] == size


def test_a_stack_folds_library_frames_unless_more_are_asked_for(shop):
    def stack(*options):
        first, *others = section(
            text_of(shop, "--no-cut", *options), "Heaviest stacks of System.Int32[]"
        )
        return [first.split(" ", 4)[4], *others]

    mine = ["Shop.Cart.Add in Cart.cs:42", "Shop.Api.Handle in Api.cs:10"]
    resize, pool = ([frame.method for frame in frames[::-1]] for frames in (RESIZE, POOL))

    assert stack() == [resize[0], "... 2 library frames", resize[3], *mine, "... and 3 more frames"]
    assert stack("--frames", 0) == stack("--frames", 9) == resize + mine + pool
    assert stack("--frames", 2) == [
        resize[0],
        "... 3 library frames",
        mine[0],
        "... and 4 more frames",
    ]


@pytest.mark.parametrize("options", [[], ["--frames", 1]])
def test_stacks_that_differ_never_look_alike(options):
    log, between = Log(hz=100), [f"System.Layer{n}.Run" for n in range(20)]
    log.process(7, "Shop")
    for ends in ["System.A", "System.X"], ["System.B", "System.X"], ["System.A", "System.Y"]:
        log.sample(1, ["System.Root", ends[0], *between, ends[1], *between, cart("Add", 1)])
    text = "\n".join(section(text_of(log.close(100, "a.mlpd"), *options), "Heaviest stacks on"))
    shown = [re.findall(r"System\.([ABXY])\b", stack) for stack in text.split("Cart.cs:1")[1:]]

    assert shown == [["X", "A"], ["X", "B"], ["Y"]] and "Layer7" not in text


def test_inlined_frames_are_marked_and_a_guess_is_explained():
    exact = [HANDLE, cart("Add", 1, inlined=True)]
    assert "Shop.Cart.Add in Cart.cs:1 [inlined]\n" in text_of(log_of([*exact, "T"]))
    assert "inferred" not in text_of("made.mlpd")

    text = text_of(log_of([*exact, cart("Find", 2, inlined=True, inferred=True), "T"]))
    assert "Shop.Cart.Find in Cart.cs:2 [inlined?]\n" in text and text.count("inferred") == 1


def test_folded_stacks_have_lines_only_on_request():
    log = log_of(
        *([cart("Add", n, inlined=i), "T"] for n, i in [(1, False), (2, False), (2, True)])
    )

    assert text_of(log, "-f", "folded") == "Shop.Cart.Add;T 600\n"
    assert text_of(log, "-f", "folded", "--lines").splitlines() == [
        "Shop.Cart.Add (Cart.cs:1);T 300",
        "Shop.Cart.Add (Cart.cs:2);T 300",
    ]
    assert "<title>Shop.Cart.Add (Cart.cs:2) (300 bytes" in text_of(log, "-f", "svg", "--lines")
    assert "Cart.cs" not in text_of(log, "-f", "svg") + text_of(log, "-f", "speedscope")
    assert json.loads(text_of(log, "-f", "speedscope", "--lines"))["shared"]["frames"][0] == {
        "name": "Shop.Cart.Add (Cart.cs:1)",
        "file": CART,
        "line": 1,
    }


def test_pprof_has_lines_and_inlined_frames(shop):
    output_of(ALLOCBPF, "report", shop, "-o", "a.pb.gz")
    top = pprof("a.pb.gz", "-top", "-lines", "-unit=B", "-nodefraction=0")
    totals = {" ".join(row.split()[5:]): row.split()[3] for row in top.splitlines() if "B " in row}

    assert totals[f"Shop.Cart.Add {CART}:44"] == "300B"
    assert totals[f"Shop.Cart.Add {CART}:45"] == "100B"
    assert totals[f"Shop.Cart.Find {CART}:70 (inline)"] == "250B"
    assert totals[f"Shop.Cart.Add {CART}:46"] == "250B"


@pytest.mark.parametrize(
    "option, value, cause",
    [
        ("--symbol-path", "missing", "No such file"),
        ("--symbol-path", "shop.mlpd", "Not a directory"),
        ("--frames", "-1", "a whole number"),
        ("--my-code", " ", "needs a pattern"),
    ],
)
def test_a_wrong_value_is_refused(shop, option, value, cause):
    result = run(ALLOCBPF, "report", shop, option, value)

    assert result.returncode == 2 and option in result.stderr and cause in result.stderr
