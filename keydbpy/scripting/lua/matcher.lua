-- Matches a `pattern_plan` in Lua, where the hook can stop it.

local _, import = ...
local checks = import("checks")
local byte, sub, type = string.byte, string.sub, type

local MAX_CAPTURES = 32

-- The step for each kind of item. A step takes a position, and returns the position after the
-- whole match, or nil. `rest` is the step of the next item. `search` holds the subject and
-- its captures, each a { first, after } or a { position }.
local steps = {}

local function byte_set(search, item)
  if not item.set then
    local set, members = {}, search.plan.members(item.class)
    for i = 1, #members do
      set[byte(members, i)] = true
    end
    item.set = set
  end
  return item.set
end

function steps.class(search, item, rest)
  local subject, set, times = search.subject, byte_set(search, item), item.times
  if not times then
    return function(at)
      return set[byte(subject, at)] and rest(at + 1)
    end
  elseif times == "-" then
    return function(at)
      local after = rest(at)
      while not after and set[byte(subject, at)] do
        at = at + 1
        after = rest(at)
      end
      return after
    end
  end
  local least, most = times == "+" and 1 or 0, times == "?" and 1 or #subject
  return function(at)
    local count = 0
    while count < most and set[byte(subject, at + count)] do
      count = count + 1
    end
    for taken = count, least, -1 do
      local after = rest(at + taken)
      if after then
        return after
      end
    end
  end
end

function steps.frontier(search, item, rest)
  local subject, set = search.subject, byte_set(search, item)
  return function(at)
    return not set[byte(subject, at - 1) or 0] and set[byte(subject, at) or 0] and rest(at)
  end
end

function steps.balance(search, item, rest)
  local subject = search.subject
  return function(at)
    local depth = 1
    for position = at + 1, byte(subject, at) == item.left and #subject or 0 do
      local code = byte(subject, position)
      depth = depth + (code == item.right and -1 or code == item.left and 1 or 0)
      if depth == 0 then
        return rest(position + 1)
      end
    end
  end
end

local function recording(field)
  return function(_, _, rest, capture)
    return function(at)
      capture[field] = at
      return rest(at)
    end
  end
end

steps.open, steps.close = recording("first"), recording("after")
steps.position = recording("position")

function steps.again(search, _, rest, capture)
  local subject = search.subject
  return function(at)
    local text = capture.first and sub(subject, capture.first, capture.after - 1)
    return text and sub(subject, at, at + #text - 1) == text and rest(at + #text)
  end
end

steps["end"] = function(search, _, rest)
  return function(at)
    return at > #search.subject and rest(at)
  end
end

function steps.malformed(_, item)
  return function()
    error(item.problem)
  end
end

-- Returns the capture that an item refers to; or nil, and a problem if it should have one.
local function capture_of(item, captures, unclosed)
  if item.kind == "open" or item.kind == "position" then
    if #captures == MAX_CAPTURES then
      return nil, "too many captures"
    end
    local capture = { closed = item.kind == "position" }
    captures[#captures + 1] = capture
    unclosed[#unclosed + 1] = item.kind == "open" and capture or nil
    return capture
  elseif item.kind == "close" then
    local capture = table.remove(unclosed)
    if not capture then
      return nil, "invalid pattern capture"
    end
    capture.closed = true
    return capture
  elseif item.kind == "again" then
    local capture = captures[item.capture]
    if not (capture and capture.closed) then
      return nil, "invalid capture index"
    end
    return capture
  end
end

local function new_search(plan, subject)
  local search = { plan = plan, subject = subject, captures = {} }
  local unclosed, referred, problems = {}, {}, {}
  for index, item in ipairs(plan.items) do
    referred[index], problems[index] = capture_of(item, search.captures, unclosed)
  end
  local step = function(at)
    return at
  end
  for index = #plan.items, 1, -1 do
    local item = problems[index] and { kind = "malformed", problem = problems[index] }
      or plan.items[index]
    step = steps[item.kind](search, item, step, referred[index])
  end
  search.attempt = step
  return search
end

local function next_match(search, from)
  for first = from, search.plan.anchored and from or #search.subject + 1 do
    local after = search.attempt(first)
    if after then
      return first, after
    end
  end
end

local function captured(search, capture)
  if not capture.closed then
    error("unfinished capture")
  end
  return capture.position or sub(search.subject, capture.first, capture.after - 1)
end

-- The captures or, if there are none, the match from `first`.
local function results(search, first, after)
  local values = {}
  for index, capture in ipairs(search.captures) do
    values[index] = captured(search, capture)
  end
  values[1] = values[1] or first and sub(search.subject, first, after - 1)
  return values
end

local function first_match(name, plan, subject, init)
  local from = init == nil and 1 or checks.integer(init, 3, name)
  from = math.min(math.max(from < 0 and #subject + from + 1 or from, 1), #subject + 1)
  local search = new_search(plan, subject)
  return search, next_match(search, from)
end

local matcher = {}

function matcher.find(plan, subject, init)
  local search, first, after = first_match("find", plan, subject, init)
  if not first then
    return nil
  end
  return first, after - 1, unpack(results(search))
end

function matcher.match(plan, subject, init)
  local search, first, after = first_match("match", plan, subject, init)
  if not first then
    return nil
  end
  return unpack(results(search, first, after))
end

function matcher.gmatch(plan, subject)
  local search, from = new_search(plan, subject), 1
  return function()
    local first, after = next_match(search, from)
    if first then
      from = math.max(after, first + 1)
      return unpack(results(search, first, after))
    end
  end
end

local function expanded(template, search, first, after)
  return (string.gsub(template, "%%(.?)", function(sign)
    local index = tonumber(sign)
    if not index then
      return sign == "" and "\0" or sign
    elseif index == 0 or index == 1 and #search.captures == 0 then
      return sub(search.subject, first, after - 1)
    end
    return captured(search, search.captures[index] or error("invalid capture index"))
  end))
end

local function replaced(replacement, search, first, after)
  local value
  if type(replacement) == "function" then
    value = replacement(unpack(results(search, first, after)))
  elseif type(replacement) == "table" then
    local capture = search.captures[1]
    value = replacement[capture and captured(search, capture) or results(search, first, after)[1]]
  else
    return expanded(replacement, search, first, after)
  end
  if value and type(value) ~= "string" and type(value) ~= "number" then
    error("invalid replacement value (a " .. type(value) .. ")")
  end
  return value or sub(search.subject, first, after - 1)
end

local REPLACEMENTS = { string = true, number = true, table = true, ["function"] = true }

function matcher.gsub(plan, subject, replacement, limit)
  limit = limit == nil and #subject + 1 or checks.integer(limit, 4, "gsub")
  if not REPLACEMENTS[type(replacement)] then
    checks.bad_argument(3, "gsub", "string/function/table expected")
  end
  local search, pieces = new_search(plan, subject), {}
  local count, copied, from = 0, 1, 1
  while count < (plan.anchored and math.min(limit, 1) or limit) do
    local first, after = next_match(search, from)
    if not first then
      break
    end
    pieces[2 * count + 1] = sub(subject, copied, first - 1)
    pieces[2 * count + 2] = replaced(replacement, search, first, after)
    count, copied, from = count + 1, after, math.max(after, first + 1)
  end
  return table.concat(pieces) .. sub(subject, copied), count
end

return matcher
