-- Arguments: how many requests to pipeline, and "browser" or "bare". The last line of output is JSON.

local browser = {
  ["User-Agent"] = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/126.0.0.0 Safari/537.36",
  ["Accept"] = "text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,*/*;q=0.8",
  ["Accept-Encoding"] = "gzip, deflate, br, zstd",
  ["Accept-Language"] = "en-GB,en;q=0.9",
  ["Connection"] = "keep-alive",
  ["Cookie"] = "session=" .. string.rep("0123456789abcdef", 8) .. "; theme=dark",
  ["Referer"] = "http://localhost/articles/2026/event-loops?page=2",
  ["Sec-Fetch-Dest"] = "document",
  ["Sec-Fetch-Mode"] = "navigate",
  ["Sec-Fetch-Site"] = "same-origin",
  ["Upgrade-Insecure-Requests"] = "1",
}
local batch

function init(arguments)
  batch = string.rep(wrk.format("GET", nil, arguments[2] == "browser" and browser or {}), tonumber(arguments[1]))
end

function request()
  return batch
end

function done(summary)
  local errors = summary.errors
  print(string.format('{"requests": %d, "seconds": %f, "errors": %d}', summary.requests,
                      summary.duration / 1e6, errors.connect + errors.read + errors.write + errors.status))
end
