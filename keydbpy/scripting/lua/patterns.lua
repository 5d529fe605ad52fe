return { find = string.find, match = string.match, gmatch = string.gmatch, gsub = string.gsub }
