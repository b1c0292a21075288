-- The parts of the `slurm` table that only rearrange what the worker provides.
local slurm, say, jobs_from = ...

local levels = { user = 0, error = 2, info = 3, verbose = 4, debug = 5, debug2 = 6, debug3 = 7, debug4 = 8 }
for name, level in pairs(levels) do
  slurm["log_" .. name] = function(...) say(level, string.format(...)) end
end
function slurm.user_msg(text) say(0, text) end
function slurm.error(text) say(2, text) end
function slurm.log(level, text) say(3 + math.max(level, 0), text) end

local stored = {}
function slurm.cli_store(key, text) stored[key] = text end
function slurm.cli_retrieve(key) return stored[key] end

function slurm.json_cli_options(options)
  local given = {}
  for name, value in next, options do given[name] = value end
  return slurm.to_json(given)
end

-- Jobs come from the controller a page at a time, and only when a script reads them.
slurm.jobs = setmetatable({}, {
  __index = function(_, key)
    local id = math.tointeger(tonumber(key))
    local job = id and jobs_from(id, 1)[1]
    return job and job.job_id == id and job or nil
  end,
  __pairs = function()
    local page, place, from = {}, 0, 0
    return function()
      if place == #page then page, place = jobs_from(from, 256), 0 end
      local job = page[place + 1]
      if job then
        place, from = place + 1, job.job_id + 1
        return tostring(job.job_id), job
      end
    end
  end,
})

-- Returning nil accepts a job, so an error's name must never read as nil.
setmetatable(slurm, {
  __index = function(_, name) return tostring(name):find("^ESLURM") and slurm.ERROR or nil end,
})
