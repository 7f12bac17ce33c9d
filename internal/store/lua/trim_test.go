package lua

import "testing"

func TestAScriptKeepsOnlyTheFunctionsThatItReaches(t *testing.T) {
	const prelude = `-- unused is named here only.
local P = 'drover:'
local function get(id) return id end
local function get_all(ids)
  -- This one is used by one that is not.
  return ids

end
local function unused()
	return get_all(unused())
end
local function load(id)
  if id then
    return P..get(id)
  end
end
local function for_table() return 1 end
local steps = {
  one = for_table,
}
function steps.two()
  return 2
end`
	const want = `local P = 'drover:'
local function get(id) return id end
local function load(id)
if id then
return P..get(id)
end
end
local function for_table() return 1 end
local steps = {
one = for_table,
}
function steps.two()
return 2
end
return load('--')`
	if got := assemble([]string{prelude, "return load('--')\n"}); got != want {
		t.Errorf("got\n%s", got)
	}
}
