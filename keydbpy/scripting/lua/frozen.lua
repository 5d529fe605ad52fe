-- Read-only tables. A script gets an empty proxy, and never the table behind it.

local frozen = {}

-- By proxy. Functions that ignore metatables must look here.
frozen.contents = setmetatable({}, { __mode = "k" })

function frozen.refuse()
  error("Attempt to modify a readonly table", 2)
end

local shown_metatable

function frozen.proxy(contents)
  local proxy = setmetatable({}, {
    __index = contents,
    __newindex = frozen.refuse,
    __metatable = shown_metatable or false,
  })
  frozen.contents[proxy] = contents
  return proxy
end

shown_metatable = frozen.proxy({})

-- Reading a name that `contents` lacks is an error, unless `find` returns something for it.
function frozen.strict(contents, find)
  return setmetatable(contents, {
    __index = function(_, name)
      local found = find and find(name)
      if found == nil then
        name = tostring(name)
        error("Script attempted to access nonexistent global variable '" .. name .. "'", 2)
      end
      return found
    end,
  })
end

return frozen
