"""Specs that must be refused, or warned about, each with the place and the words that the message must have.

In each text, « and » mark the part that the caret must underline.
"""

from typing import NamedTuple


class BadSpec(NamedTuple):
    marked: str
    says: tuple[str, ...]
    at_run_time: bool = False  # found only by compiling or building, not by loading
    encoding: str = "utf-8"

    @property
    def text(self) -> str:
        return self.marked.replace("«", "").replace("»", "")

    @property
    def content(self) -> bytes:
        return self.text.encode(self.encoding)

    @property
    def place(self) -> tuple[int, int, int]:
        """Line, column and width."""
        before, rest = self.marked.split("«")
        return before.count("\n") + 1, len(before.rpartition("\n")[2]) + 1, max(rest.index("»"), 1)


PROGRAM = "maximize gold\nminimize time\nvar x: 0..3 = 0\n"
TABLE = "maximize gold\nminimize time\nstates home, away, done\nactions go, stay\nstart home\nterminal done\n"
GO = "\naction go { gold += x + 1; time += 1 }"


def declared(line: str, *says: str) -> BadSpec:
    return BadSpec(PROGRAM + line + GO, says)


def body(statements: str, *says: str) -> BadSpec:
    return BadSpec(PROGRAM + f"action go {{\n{statements}\n}}", says)


def run(statements: str, *says: str, extra: str = "") -> BadSpec:
    return BadSpec(PROGRAM + f"{extra}\naction go {{\n{statements}\n}}", says, at_run_time=True)


def rows(lines: str, *says: str) -> BadSpec:
    return BadSpec(TABLE + lines, says)


NAMES = {
    "unknown name": body("«glod» += 1", "unknown name `glod`", "did you mean `gold`?"),
    "unknown name in dead code": body("if false { x = «y» }", "unknown name `y`"),
    "unknown function": body("x = «flor»(x)", "unknown function `flor`", "did you mean `floor`?"),
    "unknown rule": declared("rule move {}\nrule r { «mvoe»() }", "unknown rule `mvoe`", "did you mean `move`?"),
    "setting with =": declared("discount «=» 0.9", "`discount` takes no `=`", "`discount 0.9`"),
    "no first value": declared("var y: 0..«1»", "no first value"),
    "guard with if": declared("action b «if» x > 0 {}", "write `when`"),
    "body after a colon": declared("action b«:» x = 1", "stands in braces"),
    "missing comma": declared("maximize p «q»", "a comma is missing"),
    "increment": body("x«++»", "write `+= 1`"),
    "range": body("for i in «range»(3) { x = i }", "`lo..hi`"),
    "unknown distribution": body("x ~ «bernouli»(0.5)", "did you mean `bernoulli`?"),
    "unknown state": rows("home, go -> «awya»", "unknown state `awya`", "did you mean `away`?"),
    "unknown action": rows("home, «og» -> away", "unknown action `og`"),
    "unknown utility": declared("utility fair = gold\nexpect utility «fiar» = 1", "did you mean `fair`?"),
    "duplicate name": declared("const «x» = 1", "duplicate name", "the variable on line 3"),
    "duplicate action": BadSpec(PROGRAM + "action go {}\naction «go» {}", ("the action `go` is already declared",)),
    "duplicate state": rows("states «home»", "the state `home` is already declared on line 3"),
    "duplicate member": declared("var p: {a, b} = a\nvar q: {«b», c} = c", "repeating the whole list"),
    "duplicate setting": declared("horizon 2\n«horizon» 3", "declared twice, first on line 4"),
    "local hides a variable": body("let «x» = 1", "duplicate name"),
    "local hides a local": body("let n = 1\nif x { let «n» = 2 }", "already a local"),
    "rule parameter hides": declared("rule r(«x») {}", "duplicate name"),
    "caller's local": declared("rule r { x = «n» }\nrule s { let n = 1; r() }", "unknown name `n`"),
    "local outlives its block": body("if x { let n = 1 }\nx = «n»", "unknown name `n`"),
    "keyword as variable": declared("var «end»: bool = false", "`end` is a keyword"),
    "keyword as constant": declared("const «now» = 1", "`now` is a keyword"),
    "keyword as objective": declared("maximize «chance»", "`chance` is a keyword"),
    "keyword assigned": body("«let» = 1", "`let` is a keyword"),
    "cycle of constants": declared("const a = «b»\nconst b = a", "cycle a -> b -> a"),
    "cycle of defs": declared("def f(n) = «f»(n - 1)", "cycle f -> f", "no recursion"),
    "cycle of rules": declared("rule a { «b»() }\nrule b { a() }", "cycle a -> b -> a"),
    "arguments": declared("def f(a, b) = a\nconst c = «f(1)»", "takes 2 arguments, not 1", "`f(a, b)`"),
    "rule as value": declared("rule r {}\ndef f = «r»", "is a rule"),
    "def as statement": declared("def f = 1\nrule r { «f»() }", "is not a rule"),
    "distribution as value": body("x = «uniform»(0, 1)", "is a distribution", "`~`"),
}

PLACES = {
    "objective read": body("x = «gold»", "cannot be read"),
    "objective set": body("«gold» = 1", "can only be added to", "gold += "),
    "constant assigned": declared("const c = 1\nrule r { «c» = 2 }", "cannot be assigned"),
    "constant reads state": declared("def f = x\nconst c = «f»", "cannot read a variable, as `f` does"),
    "utility reads state": declared("utility u = gold + «x»", "a utility cannot read a variable"),
    "now without horizon": body("x = «now»", "needs a horizon"),
    "now in terminal": declared("horizon 3\nterminal when «now» == 2", "cannot read `now`"),
    "start rewards": declared("start { «gold» += 1 }", "`start` cannot give a reward"),
    "start ends": declared("rule r { end }\nstart { «r»() }", "`start` cannot `end`, as `r` does"),
    "finally assigns": declared("finally { «x» = 1 }", "`finally` cannot assign a variable"),
    "finally ends": declared("finally { «end» }", "`finally` cannot `end`"),
    "both forms": rows("var «x»: bool = true", "program form", "never both"),
    "no objective": BadSpec("«»action go {}", ("no objective",)),
    "no action": BadSpec("«»maximize a", ("no action",)),
    "empty file": BadSpec("«»", ("no objective",)),
    "no start": BadSpec("maximize a\n«states» s\nactions go\ns, go -> s", ("no `start` line",)),
    "hypervolume without reference": declared("expect «hypervolume» 3", "needs a reference point"),
}

TYPES = {
    "arithmetic on a list": body("x = «[1, 2]» + 1", "expected a number, but this is a list"),
    "arithmetic on a string": body('if false { x = 2 * «"a"» }', "expected a number, but this is a string"),
    "index of a number": body("x = «x»[0]", "expected a list, but this is a number"),
    "number against string": body('if «x == "G"» {}', "cannot compare a number with a string"),
    "list through a parameter": run("r([1])", "expected a number", extra="rule r(n) { x = «n» }"),
    "short reward": body("reward «[1]»", "has 1 number, but the spec has 2 objectives", "gold, time"),
    "long reference": declared("reference «(1, 2, 3)»", "has 3 numbers"),
    "short row reward": rows("home, go -> away reward «[1]»", "has 1 number"),
    "short expected point": declared("expect front «[(1, 2), [3]]»", "has 1 number"),
    "ragged reward": run("reward «r[x]»\nx = 1", "wrong length", "x=1", extra="const r = [(1, 2), [3]]"),
    "array's first value": declared("var v[3]: bool = «[0, 1]»", "has 3 items, but this list has 2"),
    "length from the state": run("gold += len([i for i in «0..x»])", "length of a list may not depend on the state"),
}

VALUES = {
    "discount": declared("discount «1.5»", "outside (0, 1]"),
    "horizon": declared("horizon «0»", "at least 1"),
    "fractional horizon": declared("horizon «2.5»", "expected a whole number"),
    "empty domain": declared("var y: «3..1» = 2", "is empty"),
    "first value": declared("var y: 0..1 = «2»", "outside its domain 0..1"),
    "row probability": rows("home, go -> «1.5: away» | _: done", "1.5 is outside [0, 1]"),
    "row sum": rows("«home, go» -> 0.5: away | 0.4: done", "sum to 0.9, not 1"),
    "thirds": rows("«home, go» -> 0.333333: away | 0.666666: done", "sum to 0.999999, not 1", "1/3"),
    "nothing left": rows("«home, go» -> 0.6: away | 0.6: done | _: home", "sum to 1.2"),
    "rest not last": rows("home, go -> «_»: away | 0.5: done", "comes last"),
    "missing probability": rows("home, go -> 0.5: away | «done»", "needs a probability"),
    "chance probability": run("chance «x - 0.5» { gold += 1 }", "-0.5 is outside [0, 1]", "state: x=0", "action: go"),
    "chance sum": run("«chance» { 0.5: x = 1; 0.6: x = 2 }", "sum to 1.1, not 1"),
    "bernoulli": run("x ~ bernoulli(«2»)", "2 is outside [0, 1]"),
    "categorical": run("x ~ categorical(«[1, 1]»)", "sum to 2"),
    "binomial": run("x ~ «binomial(3, 1.5)»", "1.5 is outside [0, 1]"),
    "poisson": run("x ~ «poisson(-1, 3)»", "`rate` is -1"),
    "uniform": run("x ~ «uniform(2, 1)»", "nothing to draw"),
    "outside the domain": run("«x += 1»", "`x` is 4, outside its domain 0..3", "state: x=3", "x=0: go\n", "x=2: go\n"),
    "outside the domain at the end": run("«x = 9»\nend", "`x` is 9"),
    "outside the domain at the start": run("", "when `start` finishes", extra="start { «x = 7» }"),
    "not whole": run("«x = 0.5»", "0.5, which is not a whole number"),
    "index": run("gold += c[«x»]\nx = 2", "index 2 is out of range", "0..1", "state: x=2", extra="const c = [1, 2]"),
    "negative index": run("gold += [1, 2][«-1»]", "does not count from the end"),
    "fractional index": run("gold += [1, 2][«x + 0.5»]", "0.5 is not a whole number"),
    "stored index": run("v[«x + 2»] = true", "index 2 is out of range", extra="var v[2]: bool = false"),
    "division": run("gold += «1 / x»", "division by zero"),
    "remainder": run("gold += «1 % x»", "division by zero"),
    "constant division": declared("const c = «1 / 0»", "division by zero"),
    "overflow": run("gold += «exp(1000 + x)»", "overflow"),
    "tower": declared("const c = «9 ** 9 ** 9»", "overflow"),
    "huge number": declared("const c = «1e999»", "overflows"),
    "inexact remainder": run("gold += «(x + 2 ** 60) % 7»", "too large to be an exact whole number"),
    "not finite": run("gold += «log(x)»", "log(0) is not a finite number"),
    "root": run("gold += «sqrt(x - 1)»", "sqrt(-1) is not a finite number"),
    "least of nothing": run("gold += «min(i for i in 1..x)»", "no items"),
    "assertion": run("assert «x < 2»\nx += 1", "assertion failed", "state: x=2"),
    "no action offered": BadSpec(PROGRAM + "action go when «x < 2» { x += 1 }", ("offers no action", "x=2"), True),
    "no row": BadSpec(
        TABLE.replace("away", "«away»") + "home, go -> away", ("offers no action", "state: away", "home: go"), True
    ),
    "row for a terminal state": rows("«done, go» -> home", "row for the terminal state `done`"),
    "two rows": rows("home, go -> done\n«home, go» -> away", "two rows for `home, go`", "line 7"),
}

SLIPS = {
    "decimal comma": declared("discount «0,9»", "decimal comma", "write `0.9`"),
    "decimal comma in a row": rows("home, go -> «0,5»: away | _: done", "decimal comma"),
    "decimal comma in a chance": body("chance «0,25» { x = 1 }", "decimal comma", "write `0.25`"),
    "decimal comma in a vector": rows("home, go -> away reward «(0,5, 1)»", "decimal comma", "write `0.5`"),
    "decimal comma in a call": body("x ~ «bernoulli(0,5)»", "decimal comma"),
    "capitalised declaration": declared("«Horizon» 3", "capitalised keyword", "write `horizon`"),
    "capitalised statement": body("«If» x == 1 { end }", "capitalised keyword"),
    "capitalised end": body("«END»", "capitalised keyword"),
    "capitalised operator": body("if x «AND» x { end }", "capitalised keyword"),
    "capitalised reward": rows("home, go -> away «Reward» (1, 0)", "capitalised keyword"),
    "misspelt keyword": declared("«horizn» 3", "did you mean `horizon`?"),
    "glued keyword": declared("«varx»: 0..1 = 0", "does not begin a declaration"),
    "ampersands": body("if x «&&» x { end }", "write `and`"),
    "bars": body("if x «||» x { end }", "write `or`"),
    "bang": body("if «!»x { end }", "write `not`"),
    "caret": body("x = x «^» 2", "write `**`"),
    "= for ==": body("if x «=» 1 { end }", "cannot compare", "write `==`"),
    "== for =": body("x «==» 1", "cannot assign"),
    "elif": body("if x { end } «elif» x { end }", "write `else if`"),
    "while": body("«while» x { end }", "no `while`"),
    "percent": body("chance 50«%» { end }", "percentage"),
    "slashes": declared("«//» a note", "start a comment with `#`"),
    "missing const": declared("«slip» = 0.1", "write `const slip"),
    "brace on its own line": declared("rule r\n«{» }", "end of the line before"),
    "broken line": body("x = 1 «+»\n2", "the line ends after `+`"),
    "unclosed bracket": body("x = «(»1 + 2", "never closed"),
    "unclosed block": BadSpec(PROGRAM + "action go «{»\nif x { end }", ("never closed",)),
    "unclosed string": declared('const s = «"»abc', "never closed"),
    "typographic minus": body("gold += «\u2212»1", "typographic minus", "write `-`"),
    "dash inside a word": body("gold += x«\u2013»1", "typographic minus"),
    "typographic quote": declared("const s = «\u201c»a\u201d", "typographic quote"),
    "typographic arrow": rows("home, go «\u2192» away", "write `->`"),
    "control character": declared("«\x1b»[2J", "unexpected character `\\x1b`"),
    "latin-1": BadSpec("maximize caf«é»", ("another encoding", "UTF-8"), encoding="latin-1"),
    "utf-16": BadSpec("«»maximize a", ("another encoding",), encoding="utf-16"),
    "utf-16 without a mark": BadSpec("m«a»ximize a", ("another encoding",), encoding="utf-16-le"),
}

LIMITS = {
    "actions": declared("action «many»(n: 1..10 ** 9) {}", "200,000 actions", "MOMDP_MAX_ACTIONS"),
    "domain": declared("var y: «0..2 ** 60» = 0", "limit of exact whole numbers"),
    "brackets": declared("const c = " + "(" * 64 + "«(»" + "1" + ")" * 65, "MOMDP_MAX_NESTING"),
    "list": declared("const c = [0 for i in «1..10 ** 9»]", "MOMDP_MAX_LIST_LENGTH"),
    "loop": run("«for i in 0..10 ** 13» { gold += 1 }", "MOMDP_MAX_WORK"),
    "branches": run("let n ~ «uniform(0, 10 ** 12)»", "MOMDP_MAX_BRANCHES"),
}

BAD_SPECS = NAMES | PLACES | TYPES | VALUES | SLIPS | LIMITS

WARNED_SPECS = {
    "constant": declared("const «spare» = 1", "the constant `spare` is never used"),
    "variable": declared("var «y»: bool = false\nrule r { y = true }\naction b { r() }", "never read", "front"),
    "objective": declared("maximize «fame»", "the objective `fame` is never rewarded"),
    "action": declared("action «rest» when x > 0 {}", "the action `rest` is never reached"),
    "branch": declared("action b { if x > 0 { «x = 1» } }", "this branch is never reached"),
    "arm": declared("action b { chance x { «x = 1» } else { x = 0 } }", "this branch is never reached"),
    "table state": BadSpec(
        TABLE.replace("away", "«away»") + "home, go -> done reward (1, 1)\nhome, stay -> 0: away | _: home",
        ("the state `away` is never reached",),
    ),
    "table action": BadSpec(
        TABLE.replace("stay", "«stay»") + "home, go -> away reward (1, 1)\naway, go -> done",
        ("the action `stay` is never reached",),
    ),
}
