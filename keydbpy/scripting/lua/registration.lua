-- What a library's code sees while it is loaded: little but `redis.register_function`.

local _, import = ...
local frozen, redis = import("frozen"), import("api").redis

local NAMED = { function_name = "string", description = "string", callback = "function" }

local registration = {}
local registered, taken_names, known_flags

local function refuse(message)
  error({ err = "ERR " .. message })
end

local function is_a(wanted, value)
  return type(value) == wanted or wanted == "string" and type(value) == "number"
end

local function checked_flags(flags)
  if type(flags) ~= "table" then
    refuse("flags argument to redis.register_function must be a table representing function flags")
  end
  local copy = {}
  for i, flag in ipairs(flags) do
    copy[i] = known_flags[flag] and flag or refuse("unknown flag given")
  end
  return copy
end

local function by_names(given)
  if type(given) ~= "table" then
    refuse("calling redis.register_function with a single argument is only applicable to Lua "
      .. "table (representing named arguments).")
  end
  local found = { flags = {} }
  for key, value in pairs(given) do
    if not is_a("string", key) then
      refuse("named argument key given to redis.register_function is not a string")
    end
    key = string.lower(key)
    if key == "flags" then
      value = checked_flags(value)
    elseif not NAMED[key] then
      refuse("unknown argument given to redis.register_function")
    elseif not is_a(NAMED[key], value) then
      refuse(key .. " argument given to redis.register_function must be a " .. NAMED[key])
    end
    found[key] = value
  end
  if not found.function_name then
    refuse("redis.register_function must get a function name argument")
  elseif not found.callback then
    refuse("redis.register_function must get a callback argument")
  end
  return found
end

local function by_position(name, callback)
  if not is_a("string", name) then
    refuse("first argument to redis.register_function must be a string")
  elseif not is_a("function", callback) then
    refuse("second argument to redis.register_function must be a function")
  end
  return { function_name = name, callback = callback, flags = {} }
end

local function register_function(...)
  local count = select("#", ...)
  if not registered then
    refuse("redis.register_function can only be called on FUNCTION LOAD command")
  elseif count < 1 or count > 2 then
    refuse("wrong number of arguments to redis.register_function")
  end
  local found = count == 1 and by_names(...) or by_position(...)
  local name = found.function_name .. ""
  if not string.find(name, "^[A-Za-z0-9_]+$") then
    refuse("Library names can only contain letters, numbers, or underscores(_) and must be at "
      .. "least one character long")
  elseif taken_names[string.lower(name)] then
    refuse("Function already exists in the library")
  end
  taken_names[string.lower(name)] = true
  local description = found.description and found.description .. "" or false
  registered[#registered + 1] = { name, found.callback, description, found.flags }
end

local api = { register_function = register_function }
for name, value in pairs(redis) do
  if name == "log" or name == "SERVER_NAME" or string.find(name, "^LOG_")
    or string.find(name, "^REDIS_")
  then
    api[name] = value
  end
end
local shown_api = frozen.proxy(frozen.strict(api))
registration.globals = frozen.strict({
  redis = shown_api, server = shown_api, keydb = shown_api, __select = select,
})

-- Returns the list that fills with { name, callback, description, flags }.
function registration.open(flag_names)
  registered, taken_names, known_flags = {}, {}, {}
  for flag in string.gmatch(flag_names, "[^,]+") do
    known_flags[flag] = true
  end
  return registered
end

function registration.close()
  registered, taken_names = nil, nil
end

return registration
