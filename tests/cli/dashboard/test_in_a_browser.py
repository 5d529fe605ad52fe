"""Each screen, driven in Chromium against a real server and runner. The viewer is in Tokyo."""

import os

import pytest
from selenium.common.exceptions import JavascriptException
from selenium.webdriver import ActionChains, Keys

from tests.support.dashboards import Dashboard, emulate, open_browser
from tests.support.runners import Runner
from tests.support.scheduling import at
from tests.support.servers import wait_for

pytestmark = pytest.mark.browser

QUEUES = """
queues.shout.command = ["tr", "a-z", "A-Z"]
queues.sleep.command = ["sleep", "600"]
queues.flaky.command = ["sh", "-c", "test -e mended || { echo not yet; exit 1; }"]
"""
MARKUP = "<img src=x onerror=\"document.title='run'\">'\"&amp;</textarea>"
TOO_WIDE = """return [...document.querySelectorAll("body *")]
    .filter((element) => element.getBoundingClientRect().right > innerWidth)
    .map((element) => element.outerHTML.slice(0, 80))"""


class Tab:
    def __init__(self, browser, url):
        self.browser, self.url = browser, url

    def open(self, path):
        self.browser.get(self.url + path)

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.innerText ?? '')"
        return [" ".join(text.split()) for text in self.browser.execute_script(script, selector)]

    def see(self, text, selector="body"):
        """Without waiting for the page's own timer: a tab that comes to the front updates."""

        def is_shown():
            if any(text in shown for shown in self.texts(selector)):
                return True
            self.browser.execute_async_script(
                "document.dispatchEvent(new Event('visibilitychange'));"
                "setTimeout(arguments[0], 100)"
            )
            return False

        try:
            wait_for(is_shown, seconds=30)
        except TimeoutError:
            raise AssertionError(f"{text!r} is not in {self.texts(selector)}") from None

    def leave_by(self, act):
        self.browser.execute_script("window.isOld = true")
        act()

        def has_loaded():
            try:
                script = "return !window.isOld && document.readyState == 'complete'"
                return self.browser.execute_script(script)
            except JavascriptException:
                return False

        wait_for(has_loaded, "the next page")

    def press(self, label, within="body"):
        path = f".//*[self::a or self::button][normalize-space()='{label}']"
        self.leave_by(self.find(within).find_element("xpath", path).click)

    def keys(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def fill(self, **texts):
        for name, text in texts.items():
            field = self.find(f"[name='{name}']")
            field.clear()
            field.send_keys(text)

    def choose(self, value):
        self.find(f"label:has([value={value}])").click()


@pytest.fixture(scope="module")
def browser():
    try:
        driver = open_browser()
    except FileNotFoundError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))
    driver.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": "Asia/Tokyo"})
    yield driver
    driver.quit()


@pytest.fixture(scope="module")
def runner(shared_server, tmp_path_factory):
    file = tmp_path_factory.mktemp("runner") / "runner.toml"
    file.write_text(QUEUES)
    with Runner(file, "-p", shared_server.port) as started:
        started.wait_until_taking(shared_server)
        yield file.parent


@pytest.fixture
def tab(browser, dashboard, runner, r):
    """No script may fail, and nothing may break the content policy."""
    r.config_resetstat()
    emulate(browser, 1280, 900)
    yield Tab(browser, dashboard.url)
    browser.delete_all_cookies()
    browser.get("about:blank")
    assert [line for line in browser.get_log("browser") if line["source"] != "network"] == []


def test_empty_screens_say_what_to_do_next(tab):
    tab.open("/")
    tab.see("No jobs yet Create the first job")
    for section, advice in (
        ("Queues", "keydbpy runner"), ("Dead letters", "is kept here"), ("Jobs", "Create one here"),
    ):  # fmt: skip
        tab.press(section)
        tab.see(advice)


def test_the_overview_follows_the_server_by_itself(tab, job, r):
    job("count", "EVERY", 250, script="return redis.call('INCR', KEYS[1])", words=(1, "n"))
    r.set("n", "many")
    tab.open("/")
    tab.see("failing count value is not an integer", "#verdict")
    assert tab.texts("#upcoming .name") == ["count"]
    tab.see("Role primary", "#server")
    wait_for(lambda: tab.texts("#trend rect.failed") and tab.texts("#trend rect.p99"), "the charts")
    r.set("n", 0)
    wait_for(lambda: not tab.texts("#verdict .failing"), "the page to update")
    tab.press("Hour")
    tab.see("per 1m", "#trend")


def test_the_overview_says_when_its_figures_are_stale_and_recovers(tab, start_server):
    server = start_server()
    server.client().execute_command("JOB", "SET", "j", "CRON", "@yearly", "EVAL", "return 1", 0)
    with Dashboard(server) as own:
        tab.browser.get(own.url)
        server.stop()
        tab.see("The server is unreachable. What you see is from", "#stale")
        assert (tab.texts("#live"), tab.texts("#upcoming .name")) == (["Stale"], ["j"])
        tab.browser.refresh()
        tab.see("The server is unreachable", "h1")
        server.start()
        tab.see("Everything is on time")
        assert tab.texts("#live") == ["Live"]
    tab.see("The dashboard does not answer", "#stale")


def test_jobs_are_found_paused_resumed_and_removed(tab, job, send, r):
    for name in ("mail:a", "mail:b", "other"):
        job(name, "CRON", "0 9 * * MON", "TAG", name[:4])
    send("RUN", "mail:a")
    tab.open("/jobs")
    tab.see("mail:a mail active at 09:00 on Monday (UTC) in ", "tbody tr")
    assert len(tab.texts(".strip .ok")) == 1
    tab.press("mail")
    tab.find("#all").click()
    tab.press("Pause", ".bulk")
    tab.see("Paused 2 jobs.")
    tab.press("Resume", "[id='job-0:mail:b']")
    tab.press("Paused")
    assert tab.texts("tbody .name") == ["mail:a"]

    tab.open("/jobs")
    tab.find("[value='0:other']").click()
    job("a-newcomer")
    tab.see("a-newcomer")
    assert tab.browser.switch_to.active_element.get_attribute("value") == "0:other"
    tab.press("Remove")
    tab.see("Remove other?")
    assert r.exists("other")
    tab.press("Remove")
    assert sorted(r.keys()) == [b"a-newcomer", b"mail:a", b"mail:b"]


def test_a_job_is_found_and_paused_by_keyboard_alone(tab, job, send):
    job("first")
    job("second")
    tab.open("/jobs")
    tab.leave_by(lambda: tab.keys("/", "SEC", Keys.ENTER))
    assert tab.texts("tbody .name") == ["second"]
    tab.keys(Keys.TAB, Keys.ENTER)
    assert tab.browser.switch_to.active_element.tag_name == "main"
    for _ in range(20):
        if tab.browser.switch_to.active_element.accessible_name == "Pause second":
            break
        tab.keys(Keys.TAB)
    tab.leave_by(lambda: tab.keys(Keys.ENTER))
    assert [send("INFO", name)["state"] for name in ("first", "second")] == [b"active", b"paused"]


def test_a_task_is_run_now_again_and_for_a_past_range(tab, send):
    send("SET", "greet", "CRON", "@daily", "TZ", "Europe/Paris", "TASK", "shout", "hello")
    tab.open("/job?name=greet")
    tab.see("Queue shout", "#definition")
    tab.press("Run now")
    tab.see("by hand ok", "#history")
    tab.see("HELLO", "#history")
    tab.press("Backfill")
    tab.fill(first="2020-01-01", last="2020-01-02")
    tab.press("Backfill")
    tab.see("2020-01-02 08:00:00 GMT+9 backfill ok", "#history")
    tab.press("Run again")
    tab.press("Run again")
    tab.see("2020-01-02 08:00:00 GMT+9 by hand ok", "#history")
    dues = [row["due"] for row in send("HISTORY", "greet")[:3]]
    assert dues == [at("2020-01-01 23:00"), at("2020-01-01 23:00"), at("2019-12-31 23:00")]


def test_an_open_run_shows_on_its_job_and_its_queue_and_is_killed(tab, send):
    send("SET", "stuck", "EVERY", 100, "TASK", "sleep", "")
    send("SET", "orphan", "IN", 0, "TASK", "unserved", "")
    tab.open("/queues")
    tab.see("sleep working 0 - 1 0 1", "tbody tr")
    tab.see("shout ready 0 - 0 1 0", "tbody tr")
    assert (
        tab.texts("tbody tr")[-1].startswith("unserved") and tab.texts("td:nth-child(3)")[-1] == "1"
    )
    tab.open("/job?name=stuck")
    tab.see("running", "#open")
    tab.see("the previous run was still open", "#history")
    tab.press("Pause")
    tab.press("Kill")
    assert send("INFO", "stuck")["failures"] == 0
    tab.press("Kill")
    tab.see("The last run failed", "#why")
    tab.press("Remove")
    tab.press("Remove")
    assert tab.texts("tbody .name") == ["orphan"]


def test_a_job_is_created_with_a_preview_and_a_mistake_loses_nothing(tab, send):
    tab.open("/new")
    assert tab.find("[name=tz]").get_attribute("value") == "Asia/Tokyo"
    tab.fill(name="report", cron="0 25 * * *")
    tab.see("bad hour", "#error-cron")
    tab.find("summary").click()
    tab.fill(tz="Europe/London", cron="0 9 * * *", start="2037-03-28")
    tab.see("Sat 2037-03-28 09:00:00 GMT", "#preview li")
    tab.see("Your time: 2037-03-29 17:00:00 GMT+9", "#preview li")
    assert tab.texts("#error-cron") == [""]
    tab.choose("script")
    tab.fill(script="\nlocal a = 1\nreturn (", keys="k\nl")
    tab.press("Create")
    tab.see("Error compiling", "#error-script")
    assert tab.browser.switch_to.active_element.get_attribute("name") == "script"
    tab.find("[name=script]").send_keys(Keys.CONTROL, Keys.END, Keys.NULL, "a)")
    tab.press("Create")
    tab.see("Created report.")
    job = send("INFO", "report")
    assert (job["script"], job["keys"]) == (b"\nlocal a = 1\nreturn (a)", [b"k", b"l"])
    assert job["next-run"] == at("2037-03-28 09:00")


def test_an_edit_overwrites_someone_elses_only_when_told_to(tab, job, send):
    job("j", "EVERY", 3_600_000)
    tab.open("/edit?name=j")
    job("j", "EVERY", 7_200_000)
    tab.fill(note="mine")
    for _ in range(2):
        tab.press("Save")
        tab.see("Note - mine Interval 2h 1h", "#conflict")
        assert send("INFO", "j")["note"] is None
    tab.press("Overwrite their change")
    assert [send("INFO", "j")[field] for field in ("note", "every")] == [b"mine", 3_600_000]


def test_dead_letters_are_looked_at_revived_and_discarded(tab, send, runner):
    for name in ("keep", "drop"):
        send("SET", name, "IN", 0, "TASK", "flaky", f"for {name}")
    tab.open("/dead")
    tab.see("1 to 2 of 2")
    tab.see("not yet", "tbody")
    tab.press("Discard", "[id='job-0:drop']")
    assert len(send("DEAD", 0)[1]) == 2
    tab.press("Discard")
    tab.press("keep")
    tab.see("for keep", "#definition")
    (runner / "mended").touch()
    tab.press("Revive")
    tab.see("The job ended: completed")
    assert send("DEAD", 0)[1] == []


def test_logging_in_takes_a_users_rights_and_logging_out_ends_them(tab, job, user):
    job("j")
    user("%R~*", "+@all")
    tab.open("/login?next=/jobs")
    tab.fill(user="ann", password="wrong")
    tab.press("Log in")
    tab.see("Wrong user or password")
    tab.fill(password="secret")
    tab.press("Log in")
    tab.press("Pause", "tbody")
    tab.see("No permissions", "#notice")
    assert tab.browser.execute_script("return document.cookie") == ""
    tab.press("Log out")
    tab.see("Log in", "h1")


def test_any_bytes_stay_text_fit_a_phone_and_survive_an_edit(tab, send):
    odd = MARKUP.encode() + b"\xff\0\r\n../?#%41" + "\u202e".encode() + b"w" * 70
    script = f"error([[{MARKUP}]], 0)"
    options = ("NOTE", MARKUP, "TAG", odd[:64], "EVAL", script, 1, odd, MARKUP)
    send("SET", odd, "EVERY", 100, "PAUSE-AFTER", 1, *options)
    send("SET", odd + b"2", "IN", 0, *options)
    send("SET", odd + b"3", "IN", 0, "TASK", odd, odd)
    wait_for(lambda: send("DEAD", 0)[1] and send("INFO", odd)["state"] == b"paused")
    emulate(tab.browser, 360, 700, "dark")

    def check():
        tab.see(MARKUP, "main")
        assert not tab.texts("main img") and tab.browser.title != "run"
        assert tab.browser.execute_script(TOO_WIDE) == []

    for path in ("/", "/queues", "/dead", "/jobs?state=paused"):
        tab.open(path)
        check()
    tab.see("\\xff\\x00\\r\\n../?#%41\\u202e")
    tab.leave_by(tab.find("tbody .name").click)
    check()
    version = send("INFO", odd)["version"]
    tab.press("Edit")
    check()
    tab.press("Save")
    tab.see("Saved")
    assert send("INFO", odd)["version"] == version
    tab.press("Remove")
    check()
    tab.press("Remove")
    assert send("INFO", odd) is None
    assert tab.find("body").value_of_css_property("background-color") == "rgba(15, 17, 21, 1)"
