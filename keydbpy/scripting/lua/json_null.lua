-- `cjson.null`: a userdata, because scripts tell it from tables by its type.

local null = newproxy(true)
local metatable = getmetatable(null)
metatable.__metatable = false

function metatable.__tostring()
  return "userdata: (nil)"
end

return null
