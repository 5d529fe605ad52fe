-- Splits a Lua pattern into items, and bounds the work of matching it.
--
-- An item's `kind` is "class" (with `class`, and perhaps `times`), "frontier" (with `class`),
-- "open", "close", "position", "balance", "again" (a back reference), "end" or "malformed".

local find, match, sub, byte = string.find, string.match, string.sub, string.byte

local MAX_C_RECURSION = 200
local EVERY_BYTE = ""
for code = 0, 255 do
  EVERY_BYTE = EVERY_BYTE .. string.char(code)
end
local MARKS = { open = true, close = true, position = true }

local function malformed(problem)
  return { kind = "malformed", problem = problem }
end

-- Returns a pattern for one character, and where the next item starts; or nil and a problem.
local function class_at(pattern, at)
  local first = sub(pattern, at, at)
  if first == "%" then
    if at == #pattern then
      return nil, "malformed pattern (ends with '%')"
    end
    return sub(pattern, at, at + 1), at + 2
  elseif first ~= "[" then
    return find(first, "[%w.]") and first or "%" .. first, at + 1
  end
  local last = sub(pattern, at + 1, at + 1) == "^" and at + 2 or at + 1
  repeat
    if last > #pattern then
      return nil, "malformed pattern (missing ']')"
    end
    last = last + (sub(pattern, last, last) == "%" and 2 or 1)
  until sub(pattern, last, last) == "]"
  return sub(pattern, at, last), last + 1
end

-- Returns an item and where the next one starts, unless it is the last.
local function item_at(pattern, at)
  local first, pair = sub(pattern, at, at), sub(pattern, at, at + 1)
  if pair == "()" then
    return { kind = "position" }, at + 2
  elseif first == "(" or first == ")" then
    return { kind = first == "(" and "open" or "close" }, at + 1
  elseif pair == "$" then
    return { kind = "end" }
  elseif pair == "%b" then
    if at + 3 > #pattern then
      return malformed("unbalanced pattern")
    end
    return { kind = "balance", left = byte(pattern, at + 2), right = byte(pattern, at + 3) }, at + 4
  elseif find(pair, "^%%%d") then
    return { kind = "again", capture = tonumber(sub(pair, 2)) }, at + 2
  elseif pair == "%f" and sub(pattern, at + 2, at + 2) ~= "[" then
    return malformed("missing '[' after '%f' in pattern")
  end
  local class, after = class_at(pattern, pair == "%f" and at + 2 or at)
  if not class then
    return malformed(after)
  elseif pair == "%f" then
    return { kind = "frontier", class = class }, after
  end
  local times = match(pattern, "^[*+?%-]", after)
  return { kind = "class", class = class, times = times }, times and after + 1 or after
end

-- The characters of a class, as a string.
local function members(class)
  local found = {}
  for character in string.gmatch(EVERY_BYTE, class) do
    found[#found + 1] = character
  end
  return table.concat(found)
end

-- Whether only one length of a repeated item can be followed by `successor`.
local function is_decided(item, successor)
  if successor.kind == "end" then
    return true
  end
  return successor.kind == "class"
    and (successor.times == nil or successor.times == "+")
    and not find(members(item.class), successor.class)
end

-- A search of n characters takes at most factor * (n + 1) ^ degree steps.
local function worst_case(items, anchored, length)
  local factor, choices, scans, depth = length + 1, anchored and 0 or 1, 0, 0
  local successor
  for index = #items, 1, -1 do
    local item = items[index]
    if item.times or MARKS[item.kind] then
      depth = depth + 1
    end
    if depth > MAX_C_RECURSION then
      return math.huge, 1
    elseif item.kind == "balance" or item.kind == "again" then
      scans = 1
    elseif item.times and successor then
      local decided = is_decided(item, successor)
      if item.times == "?" then
        factor = decided and factor or factor * 2
      elseif decided then
        scans = 1
      else
        choices = choices + 1
      end
    end
    -- What can match nothing at the pattern's end never fails, so it causes no backtracking.
    if not MARKS[item.kind] and (successor or not item.times or item.times == "+") then
      successor = item
    end
  end
  return factor, math.max(choices + scans, 1)
end

return function(pattern)
  pattern = match(pattern, "^%Z*")
  local items, anchored = {}, sub(pattern, 1, 1) == "^"
  local at = anchored and 2 or 1
  while at and at <= #pattern do
    items[#items + 1], at = item_at(pattern, at)
  end
  local factor, degree = worst_case(items, anchored, #pattern)
  return {
    items = items,
    anchored = anchored,
    members = members,
    longest_subject = function(steps)
      return (steps / factor) ^ (1 / degree) - 1
    end,
  }
end
