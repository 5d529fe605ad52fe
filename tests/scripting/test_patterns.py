"""The matcher that can be interrupted must agree with Lua's own."""

import random

import pytest
from lupa import lua51

from keydbpy.scripting.host import lua_module

PARTS = [
    *"aab.()()",
    *["()", "%a", "%d", "%S", "[ab]", "[^a]", "[]a]", "[a%]]", "%b()", "%f[%w]", "%1", "%(", "$"],
    *["a*", ".-", "%w+", "b?", "(.-)", "(a*)", "%s*", "[", "%", "^", "*"],
]
HARNESS = """
local source = ...
local function import(name) return assert(loadstring(source(name)))(nil, function(other)
  return assert(loadstring(source(other)))()
end) end
local plan, matcher = import('pattern_plan'), import('matcher')
local function shown(ok, ...)
  local values = {...}
  for i = 1, select('#', ...) do values[i] = tostring(values[i]) end
  return ok and table.concat(values, '|') or 'error'
end
local function all(gmatch, ...)
  local found = {}
  for a, b in gmatch(...) do found[#found + 1] = a .. ',' .. tostring(b) end
  return table.concat(found, ';')
end
local function both(name, subject, pattern, ...)
  if name == 'gmatch' then
    return shown(pcall(all, string.gmatch, subject, pattern)),
      shown(pcall(all, matcher.gmatch, plan(pattern), subject))
  end
  return shown(pcall(string[name], subject, pattern, ...)),
    shown(pcall(matcher[name], plan(pattern), subject, ...))
end
return both, function(pattern) return plan(pattern).longest_subject(1e8) end
"""


@pytest.fixture(scope="module")
def lua():
    runtime = lua51.LuaRuntime(encoding="latin-1")
    both, longest = runtime.execute(HARNESS, lua_module)
    return runtime, both, longest


def test_generated_searches_give_the_same_results(lua):
    runtime, both, _ = lua
    chance = random.Random(2)
    replacements = ["<%0>", "%1%%", "%2", runtime.table(a="A"), runtime.eval("string.upper")]
    for _ in range(4000):
        pattern = "".join(chance.choices(PARTS, k=chance.randrange(1, 5)))
        subject = "".join(chance.choices("aab1 ()]\0", k=chance.randrange(9)))
        searches = [("match", chance.randrange(-3, 12)), ("gsub", chance.choice(replacements))]
        searches += [("gsub", "x", 1)]
        searches += [] if pattern.startswith("^") else [("gmatch",)]
        # Without a special character, string.find takes its pattern as plain text.
        searches += [("find", 2)] if set(pattern) & set("^$*+?.([%-") else []
        for name, *rest in searches:
            theirs, ours = both(name, subject, pattern, *rest)
            assert ours == theirs, (name, subject, pattern, rest)


def test_only_patterns_that_can_backtrack_are_kept_from_the_fast_matcher(lua):
    longest = lua[2]
    assert all(longest(pattern) > 1e6 for pattern in ("%s+", "[^,]+", "^(%w+):(%d+)$", "id:(%d*)"))
    assert 1000 < longest("(%w+):") < 10_000
    assert longest(".-.-.-.-b") < 100
    assert longest("a?" * 40 + "a" * 40) < 1


def test_long_subjects_are_searched_correctly(r):
    script = """
        local s = ('key:value, '):rep(3000)
        local swapped, count = s:gsub('(%w+):(%w+)', '%2=%1')
        local needle = s:sub(1, 20000) .. '!'
        return {swapped:sub(-11), count, #(' ' .. s):match('^%s*(.-)%s*$'),
          (s .. needle):find(needle, 1, true)}"""
    assert r.eval(script, 0) == [b"value=key, ", 3000, 32999, 33001, 53001]
