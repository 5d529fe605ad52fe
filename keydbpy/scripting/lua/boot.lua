-- Starts a Lua state. The other files are modules: each is called with `host` and `import`.
-- They run in the real globals, which no script can reach. They never call a method on a
-- string, because those are the sandbox's. A function with `...` may be called with at most
-- three of its named parameters missing; rewriting.py says why.

local arguments = { ... }
local host = { chunk_name = arguments[1], redis_version = arguments[2] }
for i = 3, #arguments, 2 do
  host[arguments[i]] = arguments[i + 1]
end

local modules = {}

local function import(name)
  if not modules[name] then
    local text = host.source(name)
    host.clamp()
    local chunk, problem = loadstring(text, "=[" .. name .. "]")
    if not chunk then
      error(problem, 0)
    end
    modules[name] = chunk(host, import)
  end
  return modules[name]
end

local entries = import("entries")
return entries.run_flat, entries.compile, entries.load_library, entries.take, entries.forget,
  entries.collect, entries.go_direct
