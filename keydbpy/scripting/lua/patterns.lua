-- string.find, match, gmatch and gsub, made safe.
--
-- Lua's own matcher cannot be interrupted, and recurses on the C stack. It gets a search only
-- if the worst case is short. The others go to `matcher`, which is slower but can be stopped.

local _, import = ...
local checks, control = import("checks"), import("control")
local find, match, gmatch, gsub = string.find, string.match, string.gmatch, string.gsub
local type, sub = type, string.sub

-- Steps of the C matcher: what may pass between two looks at the clock, and in one call.
local QUICK, BEARABLE = 1e6, 1e8
local MAX_CACHED, MAX_CACHED_LENGTH = 200, 200
local SPECIALS = "[%^$*+?.(%[%%%-]"
local PLAIN_PREFIX = 64

local cache, cached = {}, 0

local function plan_of(pattern)
  local plan = import("pattern_plan")(pattern)
  plan.quick_length = plan.longest_subject(QUICK)
  if #pattern <= MAX_CACHED_LENGTH then
    if cached == MAX_CACHED then
      cache, cached = {}, 0
    end
    cache[pattern], cached = plan, cached + 1
  end
  return plan
end

-- Returns nothing if Lua's own function is to do the search; otherwise what `matcher` needs.
local function plan_if_slow(name, subject, pattern)
  local plan = cache[pattern]
  if plan and type(subject) == "string" and #subject <= plan.quick_length then
    return
  end
  subject = checks.string(subject, 1, name)
  plan = plan or plan_of(checks.string(pattern, 2, name))
  if #subject > plan.longest_subject(BEARABLE) then
    return plan, subject
  elseif #subject > plan.quick_length then
    control.check()
  end
end

local function find_plain(subject, text, init)
  subject, text = checks.string(subject, 1, "find"), checks.string(text, 2, "find")
  if #subject * #text > QUICK then
    control.check()
  end
  if #text <= PLAIN_PREFIX or #subject * #text <= BEARABLE then
    return find(subject, text, init, true)
  end
  local prefix = sub(text, 1, PLAIN_PREFIX)
  local first = find(subject, prefix, init, true)
  while first and sub(subject, first, first + #text - 1) ~= text do
    control.check()
    first = find(subject, prefix, first + 1, true)
  end
  if first then
    return first, first + #text - 1
  end
  return nil
end

local patterns = {}

function patterns.find(subject, pattern, init, plain)
  if plain or not cache[pattern] and type(pattern) == "string" and not find(pattern, SPECIALS) then
    return find_plain(subject, pattern, init)
  end
  local plan, text = plan_if_slow("find", subject, pattern)
  if plan then
    return import("matcher").find(plan, text, init)
  end
  return find(subject, pattern, init)
end

function patterns.match(subject, pattern, init)
  local plan, text = plan_if_slow("match", subject, pattern)
  if plan then
    return import("matcher").match(plan, text, init)
  end
  return match(subject, pattern, init)
end

function patterns.gmatch(subject, pattern)
  -- Here a leading ^ is an ordinary character.
  if type(pattern) == "string" and sub(pattern, 1, 1) == "^" then
    pattern = "%" .. pattern
  end
  local plan, text = plan_if_slow("gmatch", subject, pattern)
  if plan then
    return import("matcher").gmatch(plan, text)
  end
  return gmatch(subject, pattern)
end

patterns.gfind = patterns.gmatch

function patterns.gsub(subject, pattern, replacement, limit)
  local plan, text = plan_if_slow("gsub", subject, pattern)
  if plan then
    return import("matcher").gsub(plan, text, replacement, limit)
  end
  return gsub(subject, pattern, replacement, limit)
end

return patterns
