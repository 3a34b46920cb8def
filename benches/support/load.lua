-- Posts the lines of a file in turn, over and over. Each is a path, a space and a body, in which every
-- `#` becomes the number of the request. Ends by printing a line of JSON.

local lines, sent, thread = {}, 0, nil
succeeded, failed, first_failure = 0, 0, ""

function setup(only)
  thread = only
end

function init(args)
  for line in io.lines(args[1]) do
    local path, body = line:match("^(%S+) (.*)$")
    local parts = {}
    for part in (body .. "#"):gmatch("([^#]*)#") do
      parts[#parts + 1] = part
    end
    lines[#lines + 1] = { path = path, parts = parts }
  end
end

function request()
  local line = lines[sent % #lines + 1]
  sent = sent + 1
  return wrk.format("POST", line.path, nil, table.concat(line.parts, tostring(sent)))
end

function response(status, _, body)
  if status == 200 then
    succeeded = succeeded + 1
  else
    if failed == 0 then first_failure = status .. " " .. body end
    failed = failed + 1
  end
end

function done(summary)
  local errors = summary.errors
  local failures = thread:get("failed") + errors.connect + errors.read + errors.write + errors.timeout
  print(thread:get("first_failure"))
  local json = '{"succeeded": %d, "failed": %d, "seconds": %f}'
  print(json:format(thread:get("succeeded"), failures, summary.duration / 1e6))
end
