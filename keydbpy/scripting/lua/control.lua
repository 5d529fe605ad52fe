-- Stopping a script, and undoing what it changed in the state.

local host = ...
local must_stop, sethook, error = host.must_stop, debug.sethook, error

-- Asking Python costs about as much as 200 instructions.
local INSTRUCTIONS_BETWEEN_CHECKS = 10000

-- While `stopped` is true, whatever catches an error must raise it again.
-- `undo` is false, or a set of functions to call before the next script runs.
local control = { stopped = false, undo = false }

function control.stop()
  control.stopped = true
  error("stopped", 0)
end

function control.check()
  if must_stop() then
    control.stop()
  end
end

-- A coroutine does not inherit its maker's hook.
function control.watch(thread)
  sethook(thread, control.check, "", INSTRUCTIONS_BETWEEN_CHECKS)
end

function control.undo_later(undo)
  control.undo = control.undo or {}
  control.undo[undo] = true
end

function control.undo_now()
  for undo in pairs(control.undo) do
    undo()
  end
  control.undo = false
end

sethook(control.check, "", INSTRUCTIONS_BETWEEN_CHECKS)
return control
