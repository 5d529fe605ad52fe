def test_a_confined_function_loads_after_a_script_that_chose_resp3(r):
    r.function_load(library("plain", "return 1"))
    r.eval("redis.setresp(3) return 1", 0)
    assert r.fcall("plain", 0) == 1
