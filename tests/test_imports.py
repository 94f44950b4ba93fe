"""The rules of docs/architecture.md on who may use what."""

import ast
import graphlib
import re
import subprocess
import sys
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "keras_seq2seq"

# A package may import those on later lines, and not those on its own.
ORDER = [
    {"__main__"},
    {"cli"},
    {"training"},
    {"exporting", "pretrained"},
    {"documents", "plotting", "serving"},
    {"models"},
    {"data"},
    {"speech_graph"},
    {"search", "text_graph"},
    {"objectives"},
    {"layers"},
    {"evaluation", "transcription"},
    {"runtime"},
    {"text"},
    {"corpus"},
    {"atomic", "audio", "backend", "languages"},
    {"docstrings", "errors", "file_names", "tensors", "version"},
]
LEVELS = {name: level for level, names in enumerate(ORDER) for name in names}


def module_name(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(
        ".__init__"
    )


TREES = {module_name(path): ast.parse(path.read_bytes()) for path in PACKAGE.rglob("*.py")}
INNER = {name: tree for name, tree in TREES.items() if name != PACKAGE.name}


def imports(tree):
    """Every dotted name that is imported, also inside a function or under TYPE_CHECKING."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, f"line {node.lineno} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def imported_modules(tree, modules):
    found = (name if name in modules else name.rpartition(".")[0] for name in imports(tree))
    return {name for name in found if name in modules}


def circle(trees):
    graph = {name: imported_modules(tree, trees) for name, tree in trees.items()}
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return None


def package_of(module):
    return module.split(".")[1]


def test_imports_point_one_way():
    upward = [
        f"{name} imports {other}"
        for name, tree in INNER.items()
        for other in imported_modules(tree, INNER)
        if package_of(other) != package_of(name)
        and LEVELS[package_of(other)] <= LEVELS[package_of(name)]
        and ".runtime.sources." not in name  # a kind's methods import its layers and its checks
    ]
    assert not upward


def test_no_modules_import_each_other():
    assert circle(TREES) is None


def test_a_circle_is_found_even_under_type_checking():
    sources = {"p.a": "from p import b", "p.b": "if TYPE_CHECKING:\n    from p.a import A"}
    assert set(circle({name: ast.parse(text) for name, text in sources.items()})) == set(sources)


def test_no_module_uses_test_tools_a_private_module_or_the_call_stack():
    unfit = r"(unittest|pytest|traceback)\b|tensorflow\.python"
    found = [
        f"{name} imports {other}"
        for name, tree in TREES.items()
        for other in imports(tree)
        if re.match(unfit, other)
        or (other.startswith(("tf2onnx", "keras.src")) and "backend" not in name)
    ]
    stack = {"_getframe", "currentframe", "f_back", "f_code"}
    found += [f"{name} reads {x.attr}" for name, x in attributes(TREES) if x.attr in stack]
    assert not found


def test_no_layer_changes_a_tensor_in_place_as_pytorch_would():
    computing = r"keras_seq2seq\.(layers|objectives\.c|models\.(..coders|transformer|network))"
    found = [
        f"{name}: {ast.unparse(node)}"
        for name, tree in TREES.items()
        for node in ast.walk(tree)
        if re.match(computing, name) and isinstance(node, ast.AugAssign)
    ]
    assert not found


def attributes(trees):
    for name, tree in trees.items():
        yield from ((name, node) for node in ast.walk(tree) if isinstance(node, ast.Attribute))


def test_private_members_of_other_objects_are_read_only_through_these():
    documented = {"_replace", "_asdict", "_fields", "_exit"}  # of named tuples, and os._exit
    used = [
        ast.unparse(node)
        for name, node in attributes(INNER)
        if re.fullmatch(r"_[a-zA-Z]\w*", node.attr)
        and node.attr not in documented
        and ast.unparse(node.value) not in ("self", "cls", "super()")
        and package_of(name) != "backend"
    ]
    of_models = ["model._generator", "model._network", "model._settings"]
    assert sorted(used) == ["block._step", *of_models, "tokenizer._sides"]


def test_text_files_and_onnx_need_no_tensorflow():
    packages = ("cli", "corpus", "data", "documents", "evaluation", "runtime", "serving", "text")
    packages += ("transcription",)
    paths = [
        path.relative_to(PACKAGE.parent).with_suffix("")
        for name in packages
        for path in (PACKAGE / name).rglob("[a-z]*.py")
    ]
    modules = {".".join(path.parts) for path in paths} - {
        "keras_seq2seq.data.dataset",
        "keras_seq2seq.runtime.engines.saved_model",
        "keras_seq2seq.data.streaming",
    }
    script = (
        f"import sys, {', '.join(modules)}; print({{'tensorflow', 'keras'}} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
