#!/usr/bin/env python3
"""Fails when the files of a crate import each other in a circle, and prints the circle.

A file imports another when it has a path to something that the other defines, in a `use` or in its code. A path is
followed through re-exports, so `crate::Error` leads to error.rs if lib.rs has `pub use error::Error`. These do not
count: `mod x;`, `pub use`, comments, strings, and modules under `#[cfg(test)]`. Code that uses a name which its own
file re-exports does count. Macros are not expanded.

The exit status is 1 for a circle, and 2 for a crate that cannot be read.
"""

import argparse
import os
import re
import sys
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

# The segments of a Rust path: `crate::error::Error` is ("crate", "error", "Error").
Segments = tuple[str, ...]

# For each file, the files that it imports, with the first path that leads to each.
Graph = dict[Path, dict[Path, "Reference"]]

ITEM_KEYWORDS = {"const", "enum", "fn", "static", "struct", "trait", "type", "union"}

TOKEN = re.compile(
    r"""
      (?P<block_comment> /\* )
    | (?P<ignored>
          //[^\n]*                                              # a line comment
        | [bc]?r(?P<hashes>\#*)".*?"(?P=hashes)                 # a raw string
        | [bc]?"(?:\\.|[^"\\])*"                                # a string
        | b?'(?:\\.[^']*|[^'\\])'                               # a character
        | '\w+                                                  # a lifetime
      )
    | (?:r\#)?(?P<word> \w+ )
    | (?P<symbol> :: | \S )
    """,
    re.VERBOSE | re.DOTALL,
)
COMMENT_MARK = re.compile(r"/\*|\*/")


class UnreadableCrate(Exception):
    """Part of a crate is missing or cut short, so nothing can be said about its circles."""


class Token(NamedTuple):
    text: str
    line: int


class Reference(NamedTuple):
    """A path as a file writes it."""

    segments: Segments
    line: int


@dataclass(eq=False)
class Module:
    """A module: a whole file, or a `mod name { ... }` block in one."""

    file: Path
    # Where the files of its `mod x;` lines are.
    folder: Path
    parent: "Module | None"
    children: dict[str, "Module"] = field(default_factory=dict)
    # The names that follow `struct`, `fn` and the like, outside any braces.
    items: set[str] = field(default_factory=set)
    # Every word of its code. A name that a macro defines is here, and not in `items`.
    words: set[str] = field(default_factory=set)
    # What each `use`, public or not, brings into scope.
    used_names: dict[str, Segments] = field(default_factory=dict)
    globs: list[Segments] = field(default_factory=list)
    # The paths that count as imports.
    references: list[Reference] = field(default_factory=list)


def tokenize(text: str) -> deque[Token]:
    """The words and symbols of Rust source, without its comments, strings and characters."""
    tokens: deque[Token] = deque()
    position = 0
    line = 1
    while match := TOKEN.search(text, position):
        line += text.count("\n", position, match.start())
        position = match.end()
        if match["block_comment"]:
            position = end_of_block_comment(text, position)
        elif not match["ignored"]:
            tokens.append(Token(match["word"] or match["symbol"], line))
        line += text.count("\n", match.start(), position)
    return tokens


def end_of_block_comment(text: str, position: int) -> int:
    """Where the comment that is open at `position` ends. Rust's block comments nest."""
    depth = 1
    for mark in COMMENT_MARK.finditer(text, position):
        depth += 1 if mark[0] == "/*" else -1
        if depth == 0:
            return mark.end()
    return len(text)


class Parser:
    """Fills in modules from the tokens of one file."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self.tokens = tokenize(file.read_text(encoding="utf-8"))
        self.last_taken = Token("", 1)

    def peek(self, ahead: int = 0) -> str:
        return self.tokens[ahead].text if ahead < len(self.tokens) else ""

    def take(self) -> str:
        if not self.tokens:
            raise UnreadableCrate(f"{self.file} ends in the middle of an item")
        self.last_taken = self.tokens.popleft()
        return self.last_taken.text

    def accept(self, *texts: str) -> bool:
        """Takes these tokens if they come next."""
        if any(self.peek(ahead) != text for ahead, text in enumerate(texts)):
            return False
        for _ in texts:
            self.take()
        return True

    def skip_to_closing(self, opening: str, closing: str) -> None:
        """Skips the rest of a group whose opening bracket has been taken."""
        depth = 1
        while depth > 0:
            text = self.take()
            if text == opening:
                depth += 1
            elif text == closing:
                depth -= 1

    def read_body(self, module: Module) -> None:
        """Reads to the end of the file, or to the brace that closes the module."""
        depth = 0
        is_test_only = False
        while self.tokens:
            if self.accept("#", "[", "cfg", "(", "test", ")", "]"):
                is_test_only = True
                continue

            is_public = self.accept("pub")
            if is_public and self.peek() == "(" and self.peek(1) in ("crate", "super", "self", "in"):
                self.take()
                self.skip_to_closing("(", ")")

            if self.peek() == "mod" and self.peek(1).isidentifier():
                self.read_mod(module, is_test_only)
                is_test_only = False
            elif self.peek() == "use" and self.peek(1) != "<":
                self.take()
                self.read_use_tree(module, (), is_public)
            elif self.peek() in ITEM_KEYWORDS:
                self.take()
                if depth == 0:
                    module.items.add(self.peek())
            elif self.peek().isidentifier():
                self.read_path_in_code(module)
            else:
                symbol = self.take()
                if symbol in ("{", ";"):
                    is_test_only = False
                if symbol == "{":
                    depth += 1
                elif symbol == "}":
                    depth -= 1
                if depth < 0:
                    return

    def read_mod(self, parent: Module, is_test_only: bool) -> None:
        self.accept("mod")
        name = self.take()
        is_inline = self.take() == "{"
        if is_test_only:
            if is_inline:
                self.skip_to_closing("{", "}")
            return

        folder = parent.folder / name
        if is_inline:
            parent.children[name] = Module(self.file, folder, parent)
            self.read_body(parent.children[name])
            return

        for file in (parent.folder / f"{name}.rs", folder / "mod.rs"):
            if file.is_file():
                parent.children[name] = read_module(file, folder, parent)
                return
        raise UnreadableCrate(f"{self.file} has `mod {name};`, and there is no file for it")

    def read_use_tree(self, module: Module, prefix: Segments, is_public: bool) -> None:
        """Reads one branch of a `use`, such as `a::{self, b as c, d::*}`."""
        if self.accept("{"):
            while not self.accept("}"):
                self.read_use_tree(module, prefix, is_public)
                self.accept(",")
            return

        self.accept("$")
        segment = self.take()
        if segment == "::":
            # A leading `::` names another crate. It stays as a segment, which no module has.
            self.read_use_tree(module, (segment,), is_public)
            return
        if self.accept("::"):
            self.read_use_tree(module, (*prefix, segment), is_public)
            return

        if segment == "*":
            segments = prefix
            module.globs.append(segments)
        else:
            segments = prefix if prefix and segment == "self" else (*prefix, segment)
            name = self.take() if self.accept("as") else segments[-1]
            # `use name;` gives a macro of this module a path, and brings in nothing.
            if segments != (name,):
                module.used_names[name] = segments
        if not is_public:
            module.references.append(Reference(segments, self.last_taken.line))

    def read_path_in_code(self, module: Module) -> None:
        before = self.last_taken.text
        segments = [self.take()]
        while self.peek() == "::" and self.peek(1).isidentifier():
            self.take()
            segments.append(self.take())
        module.words.update(segments)

        # A lone word can be a name from a `pub use` of this file. Others are variables, fields and methods.
        is_type_or_constant = segments[0][0].isupper()
        is_function_call = self.peek() == "(" and before not in (".", "fn")
        if len(segments) > 1 or is_type_or_constant or is_function_call:
            module.references.append(Reference(tuple(segments), self.last_taken.line))


def read_module(file: Path, folder: Path, parent: Module | None) -> Module:
    """Reads a file, and the files of the modules that it declares."""
    module = Module(file, folder, parent)
    Parser(file).read_body(module)
    return module


class Target(NamedTuple):
    """What a path names: a module, or an item that the module defines."""

    module: Module
    item: str | None = None

    def is_guess(self) -> bool:
        """Whether the module only mentions the item, as it does when a macro defines it."""
        return self.item is not None and self.item not in self.module.items


# The lookups in progress. Re-exports can lead back to one of them, as in `use anyhow::anyhow`.
Lookups = frozenset[tuple[Module, str]]


def resolve(module: Module, segments: Segments, lookups: Lookups = frozenset()) -> Target | None:
    """What a path written in `module` names, or None if that is outside the crate."""
    for index, name in enumerate(segments):
        if name == "crate":
            while module.parent:
                module = module.parent
        elif name == "super":
            module = module.parent or module
        elif name != "self":
            target = look_up(module, name, index == len(segments) - 1, lookups)
            if index == 0 and target and target.is_guess() and name not in module.used_names:
                # A first word that nothing defines is from the prelude or another crate, like `String`.
                return None
            # What follows an item, such as a variant or a method, is in the same file.
            if target is None or target.item:
                return target
            module = target.module
    return Target(module)


def look_up(module: Module, name: str, is_last: bool, lookups: Lookups) -> Target | None:
    """What one name means in a module."""
    child = module.children.get(name)
    # A function can share a module's name, as in `pub use scan::scan`. Only the module can be followed by `::`.
    if child and not is_last:
        return Target(child)
    if (module, name) in lookups:
        return None
    lookups |= {(module, name)}

    if name in module.used_names:
        return resolve(module, module.used_names[name], lookups)
    if child:
        return Target(child)
    if name in module.items:
        return Target(module, name)

    candidates = []
    for glob in module.globs:
        source = resolve(module, glob, lookups)
        if source and not source.item and (target := look_up(source.module, name, is_last, lookups)):
            candidates.append(target)
    for target in candidates:
        if not target.is_guess():
            return target

    # No keyword defines it, so a macro may, in a module that mentions it.
    if candidates:
        return candidates[0]
    return Target(module, name) if name in module.words else None


def add_imports(module: Module, graph: Graph) -> None:
    """Adds the imports of a module, and of those inside it, to the graph."""
    imports = graph.setdefault(module.file, {})
    for reference in module.references:
        target = resolve(module, reference.segments)
        if target and target.module.file != module.file:
            imports.setdefault(target.module.file, reference)
    for child in module.children.values():
        add_imports(child, graph)


def shortest_circle(graph: Graph, start: Path) -> list[Path]:
    """The files of a shortest circle through `start`, in order. It is empty if there is none."""
    routes = deque([[start]])
    reached = {start}
    while routes:
        route = routes.popleft()
        for file in sorted(graph[route[-1]]):
            if file == start:
                return route
            if file not in reached:
                reached.add(file)
                routes.append([*route, file])
    return []


def describe_circles(graph: Graph) -> list[str]:
    """Describes enough circles that every file which is in one is shown."""
    descriptions = []
    shown: set[Path] = set()
    for start in sorted(graph):
        if start in shown:
            continue
        circle = shortest_circle(graph, start)
        if not circle:
            continue
        shown.update(circle)

        lines = ["These files import each other in a circle:"]
        for file, imported in zip(circle, [*circle[1:], start], strict=True):
            reference = graph[file][imported]
            lines.append(f"  {file}:{reference.line} imports {imported} ({'::'.join(reference.segments)})")
        descriptions.append("\n".join(lines))
    return descriptions


def circles_of_crate(crate: Path) -> list[str]:
    """Describes the circles of the library and the binaries in a crate's folder."""
    patterns = ("lib.rs", "main.rs", "bin/*.rs", "bin/*/main.rs")
    roots = [root for pattern in patterns for root in sorted((crate / "src").glob(pattern))]
    if not roots:
        raise UnreadableCrate(f"{crate} has no src/lib.rs or src/main.rs")

    descriptions = []
    for root in roots:
        graph: Graph = {}
        add_imports(read_module(root, root.parent, None), graph)
        descriptions += describe_circles(graph)
    return descriptions


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("crates", nargs="*", type=Path, metavar="CRATE", help="a crate's folder (default: crates/*)")
    crates: list[Path] = parser.parse_args().crates
    if not crates:
        manifests = Path(__file__).resolve().parent.parent.glob("crates/*/Cargo.toml")
        crates = sorted(Path(os.path.relpath(manifest.parent)) for manifest in manifests)

    try:
        descriptions = [description for crate in crates for description in circles_of_crate(crate)]
    except UnreadableCrate as error:
        print(f"error: {error}", file=sys.stderr)
        return 2

    for description in descriptions:
        print(description)
    return 1 if descriptions else 0


if __name__ == "__main__":
    sys.exit(main())
