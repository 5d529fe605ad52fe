-- The `redis` table.

local host, import = ...
local control, tokens = import("control"), import("tokens")
local command = host.command
local type, select, unpack, error = type, select, unpack, error
local STATUS, ARRAY, STOP = tokens.STATUS, tokens.ARRAY, tokens.STOP

-- lupa takes time quadratic in the number of a callback's arguments.
local ARGUMENTS_AT_ONCE = 50
local SCALAR = { string = true, number = true }

local redis = {
  LOG_DEBUG = 0, LOG_VERBOSE = 1, LOG_NOTICE = 2, LOG_WARNING = 3,
  REPL_NONE = 0, REPL_AOF = 1, REPL_SLAVE = 2, REPL_REPLICA = 2, REPL_ALL = 3,
  REDIS_VERSION = host.redis_version, SERVER_NAME = "keydbpy",
}
local major, minor, patch = string.match(host.redis_version, "(%d+)%.(%d+)%.(%d+)")
redis.REDIS_VERSION_NUM = major * 65536 + minor * 256 + patch

local function failure(message)
  return { err = "ERR " .. message }
end

-- Takes what a callback returned, or a failure and `true`.
local function received(raises, value, kind, ...)
  if not kind then
    return value
  elseif kind == STATUS then
    return { ok = value }
  elseif kind == ARRAY then
    return { ... }
  elseif kind == STOP then
    control.stop()
  end
  local result = kind == true and value or tokens.pull()
  if value and raises then
    error(result)
  end
  return result
end

-- Calls `callback` with a command of any length.
local function send(callback, count, list)
  if count == 0 then
    return failure("Please specify at least one argument for this redis lib call"), true
  end
  local size = 0
  for i = 1, count do
    local kind = type(list[i])
    if kind == "string" then
      size = size + #list[i]
    elseif kind ~= "number" then
      return failure("Lua redis lib command arguments must be strings or integers"), true
    end
  end
  tokens.check_size(size)
  if callback == command and count <= ARGUMENTS_AT_ONCE then
    return command(unpack(list, 1, count))
  end
  for first = 1, count, ARGUMENTS_AT_ONCE do
    local last = math.min(first + ARGUMENTS_AT_ONCE - 1, count)
    host.add_arguments(first == 1, unpack(list, first, last))
  end
  return callback()
end

-- Short commands, which are most, are checked without making a table.
local function caller(raises)
  return function(...)
    local count, a, b, c, d = select("#", ...), ...
    if count <= 4 and type(a) == "string"
      and (count < 2 or SCALAR[type(b)])
      and (count < 3 or SCALAR[type(c)])
      and (count < 4 or SCALAR[type(d)])
    then
      return (received(raises, command(...)))
    end
    return (received(raises, send(command, count, { ... })))
  end
end

redis.call = caller(true)
redis.pcall = caller(false)

function redis.acl_check_cmd(...)
  return (received(true, send(host.acl_check, select("#", ...), { ... })))
end

function redis.sha1hex(...)
  if select("#", ...) ~= 1 then
    error(failure("wrong number of arguments"))
  end
  return (received(true, host.sha1(SCALAR[type((...))] and (...) .. "" or "")))
end

function redis.status_reply(...)
  if select("#", ...) ~= 1 or type((...)) ~= "string" then
    return failure("wrong number or type of arguments")
  end
  return { ok = (...) }
end

function redis.error_reply(...)
  if select("#", ...) ~= 1 or type((...)) ~= "string" then
    return failure("wrong number or type of arguments")
  end
  local text = string.match((...), "^%-?(.*)")
  local last = #text
  while string.find(text, "^[\r\n]", last) and last > 0 do
    last = last - 1
  end
  text = string.sub(text, 1, last)
  return string.find(text, " ", 1, true) and { err = text } or failure(text)
end

function redis.log(...)
  local count, level = select("#", ...), tonumber((...) or "")
  if count < 2 then
    error(failure("redis.log() requires two arguments or more."))
  elseif not level then
    error(failure("First argument must be a number (log level)."))
  elseif not (level >= redis.LOG_DEBUG and level < redis.LOG_WARNING + 1) then
    error(failure("Invalid debug level."))
  end
  local given, words = { ... }, {}
  for i = 2, count do
    words[#words + 1] = SCALAR[type(given[i])] and given[i] or nil
  end
  host.log(math.floor(level), table.concat(words, " "))
end

function redis.setresp(...)
  if select("#", ...) ~= 1 then
    error(failure("redis.setresp() requires one argument."))
  end
  local version = tonumber((...))
  if version ~= 2 and version ~= 3 then
    error(failure("RESP version must be 2 or 3."))
  end
  host.set_protocol(version)
end

function redis.set_repl(...)
  if select("#", ...) ~= 1 then
    error(failure("redis.set_repl() requires one argument."))
  end
  local targets = tonumber((...))
  if targets == redis.REPL_AOF or targets == redis.REPL_REPLICA then
    error(failure("The AOF and the replicas share one journal. Use REPL_ALL or REPL_NONE."))
  elseif targets ~= redis.REPL_ALL and targets ~= redis.REPL_NONE then
    error(failure("Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE."))
  end
  host.set_journaled(targets == redis.REPL_ALL)
end

if host.chunk_name == "user_script" then
  -- Scripts are always replicated by their effects.
  function redis.replicate_commands()
    return true
  end

  -- As in a Redis whose debugger is not attached.
  function redis.breakpoint()
    return false
  end

  function redis.debug() end
end

return { redis = redis, received = received }
