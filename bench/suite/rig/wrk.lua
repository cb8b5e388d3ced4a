-- wrk ... -- FILE LIMIT TEXT
--
-- Sends the raw requests of FILE in turn, since wrk's own cannot repeat a header. Counts the answers by status, with
-- those that lack TEXT as status 0, and prints the counts as JSON. Ends early after LIMIT answers, unless that is 0.

local requests, sent, answered, limit, text, worker = {}, 0, 0

local function report(counts, seconds)
  local fields = {}
  for status, count in pairs(counts) do fields[#fields + 1] = string.format('"%d": %d', status, count) end
  io.write(string.format('{"seconds": %f, "statuses": {%s}}\n', seconds, table.concat(fields, ", ")))
end

function setup(thread) worker = thread end

function init(arguments)
  for raw in assert(io.open(arguments[1])):read("*a"):gmatch(".-\r\n\r\n") do requests[#requests + 1] = raw end
  limit, text, statuses = tonumber(arguments[2]), arguments[3], {}
end

function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end

function response(status, _, body)
  if not (body and body:find(text, 1, true)) then status = 0 end
  statuses[status] = (statuses[status] or 0) + 1
  answered = answered + 1
  if answered == limit then
    -- wrk would sleep out its duration even with its thread stopped.
    report(statuses, 0)
    os.exit(0)
  end
end

function done(summary)
  local counts, errors = worker:get("statuses"), summary.errors
  local broken = errors.connect + errors.read + errors.write
  if broken > 0 then counts[0] = (counts[0] or 0) + broken end
  report(counts, summary.duration / 1e6)
end
