"""Runs import_circles.py on small crates."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SCRIPT = Path(__file__).resolve().with_name("import_circles.py")


def run(files: dict[str, str]) -> subprocess.CompletedProcess[str]:
    """Runs the script on a crate whose src/ holds these files."""
    with tempfile.TemporaryDirectory() as crate:
        for name, text in files.items():
            file = Path(crate, "src", name)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
        return subprocess.run([sys.executable, SCRIPT, "."], cwd=crate, capture_output=True, text=True)


def crate_with(text_of_b: str) -> dict[str, str]:
    """A crate in which a.rs imports b.rs, so that it has a circle if b.rs imports a.rs."""
    return {
        "lib.rs": "mod a; mod b; mod c; pub use a::{A as Renamed, run}; pub use c::*; pub use a::*;",
        "a.rs": "use crate::b::B; pub struct A; pub fn run(_: C) {} declare!(FromMacro);",
        "b.rs": f"pub struct B;\n{text_of_b}",
        "c.rs": "pub struct C; impl C { fn new(_: A) {} }",
    }


class ImportCircles(unittest.TestCase):
    def assert_status(self, files: dict[str, str], status: int) -> None:
        result = run(files)
        # An uncaught exception exits with 1 too.
        self.assertEqual(result.stderr, "")
        self.assertEqual(result.returncode, status, result.stdout)

    def test_a_circle_is_printed_in_order_with_its_lines(self) -> None:
        result = run(
            {
                "main.rs": "mod a; mod b; mod c; use a::A;",
                "a.rs": "/* one\ntwo */\nuse crate::c::C; struct A;",
                "b.rs": "struct B(super::a::A);",
                "c.rs": "use crate::{\n    b::B,\n}; struct C;",
            }
        )
        self.assertEqual(result.returncode, 1)
        self.assertEqual(
            result.stdout.splitlines(),
            [
                "These files import each other in a circle:",
                "  src/a.rs:3 imports src/c.rs (crate::c::C)",
                "  src/c.rs:2 imports src/b.rs (crate::b::B)",
                "  src/b.rs:1 imports src/a.rs (super::a::A)",
            ],
        )

    def test_every_way_to_import_closes_a_circle(self) -> None:
        for text in [
            "use crate::a::A;",
            "use super::a::*;",
            "use self::super::a;",
            "use crate::{c::C, a::{self as other}};",
            "use {std::fmt, crate::{c::{C}, a::{A, run}}};",
            "fn f() { crate::a::run() }",
            "fn f<'x>(_: &'x str, _: super::a::A, _: &'x str) {}",
            "macro_rules! m { () => { $crate::a::run() } }",
            "mod inner { use super::super::a::A; }",
            "use crate::Renamed;",
            "use crate::A;",
            "use crate::FromMacro;",
            "use crate as root; fn f() { root::run() }",
            "const Q: char = '\"'; use crate::a::A; const R: char = '\"';",
            'const URL: &str = "https://example"; use crate::a::A;',
            "#[cfg(test)] mod tests { fn f() {} } use crate::a::A;",
            "#[cfg(test)] fn f() {} mod inner { use crate::a::A; }",
        ]:
            with self.subTest(text):
                self.assert_status(crate_with(text), 1)

    def test_other_mentions_do_not(self) -> None:
        for text in [
            "use crate::C;",
            "use other::a::A; use ::a::A; use anyhow::anyhow;",
            "pub use crate::a::A;",
            "pub(crate) use crate::a::A;",
            "pub(in crate::a) fn f() {}",
            "/// See [`crate::a::A`].",
            "/* /* nested */ use crate::a::A; */",
            'const S: &str = "\\" crate::a::A";',
            'const S: &str = r#"" crate::a::A"#;',
            "#[cfg(test)] #[allow(unused)] mod tests { fn f() { '}'; } use crate::a::A; }",
            "#[cfg(test)] mod tests;",
        ]:
            with self.subTest(text):
                self.assert_status(crate_with(text), 0)

    def test_a_module_that_uses_its_child_is_in_a_circle_with_it(self) -> None:
        files = {
            "lib.rs": "mod outer;",
            "outer/mod.rs": "mod inner; pub use inner::run; struct Shared;",
            "outer/inner.rs": "use super::Shared; pub fn run() {}",
        }
        self.assert_status(files, 0)
        files["outer/mod.rs"] += "fn f() { inner::run() }"
        self.assert_status(files, 1)

    def test_a_file_imports_what_it_both_re_exports_and_uses(self) -> None:
        for code, status in [
            ("fn f(run: String) { run.run() } impl Shared { fn run() {} }", 0),
            ("fn f(_: &Permit) {}", 1),
            ("fn f() { run() }", 1),
        ]:
            with self.subTest(code):
                files = {
                    "lib.rs": f"mod a; pub use a::{{run, *}}; struct Shared; {code}",
                    "a.rs": "use crate::Shared; pub struct Permit(String); pub fn run() {}",
                }
                self.assert_status(files, status)

    def test_a_function_may_share_the_name_of_its_module(self) -> None:
        files = {
            "lib.rs": "mod a; mod tools;",
            "a.rs": "use crate::tools; struct A;",
            "tools.rs": "mod scan; pub use scan::scan;",
            "tools/scan.rs": "use crate::a::A; pub fn scan() {}",
        }
        self.assert_status(files, 0)
        files["a.rs"] += "fn f() { tools::scan() }"
        self.assert_status(files, 1)

    def test_a_crate_that_cannot_be_read_does_not_pass(self) -> None:
        for files, message in [
            ({"a.rs": ""}, "has no src/lib.rs"),
            ({"lib.rs": "mod gone;"}, "there is no file for it"),
            ({"lib.rs": "use crate::{a,"}, "ends in the middle"),
        ]:
            with self.subTest(message):
                result = run(files)
                self.assertEqual(result.returncode, 2)
                self.assertIn(message, result.stderr)


if __name__ == "__main__":
    unittest.main()
