"""The page, in Chromium. Every test also checks the policy, and that no request leaves the app."""

import io
import re
import secrets
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from PIL import Image
from playwright.sync_api import expect

from routing_client import Delta, MediaPart, OverloadedError, Passage, ReasoningPart, Usage
from routing_client.web.page import FILES
from tests.bots import calling, texts
from tests.client.web.browser_site import BUDGET, Site
from tests.client.web.browser_tab import Tab, chromium

PHONE = {"viewport": {"width": 375, "height": 667}}
UNREACHABLE = "The server could not be reached."
BUSY = "The model is busy."


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture(scope="module")
def site(browser, tmp_path_factory):
    with Site(tmp_path_factory.mktemp("site")).serving() as served:
        yield served


@pytest.fixture(scope="module")
def window(browser):
    """A window takes longer to open than most tests to run. A blank tab keeps this one open."""
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        context.new_page()
        yield context


@pytest.fixture
def visit(browser, window, site):
    """Opens the page as a new user, in a new tab. With options, it gets a browser of its own."""
    tabs = []
    with ExitStack() as stack:

        def open_tab(**options):
            context = stack.enter_context(browser.new_context(**options)) if options else window
            tabs.append(Tab(context, site.url))
            stack.enter_context(tabs[-1].page)
            tabs[-1].open(secrets.token_hex(4))
            return tabs[-1]

        yield open_tab
    window.set_offline(False)
    site.start_over()
    assert [fault for tab in tabs for fault in tab.faults] == []


@pytest.fixture
def tab(visit):
    return visit()


def overload():
    return OverloadedError("No worker for /srv/app.py")


def picture():
    Image.new("RGB", (8, 8), "teal").save(content := io.BytesIO(), "PNG")
    return content.getvalue()


def test_a_chat_switches_models_and_says_what_was_left_out(tab, site):
    tab.choose_model("deep")
    site.deep.say(Delta(reasoning="Let me see."))
    tab.ask("One", site.deep, "First", ReasoningPart(text="Let me see."))
    tab.choose_model("fast")
    tab.ask("Two", site.fast, "Second")
    assert texts(site.fast.seen[-1]) == ["One", "First", "Two"]
    for _ in range(2):
        expect(tab.replies.get_by_role("heading")).to_have_text(["deep large-2", "fast small-2"])
        expect(tab.replies.last).to_contain_text("Switched from deep")
        expect(tab.replies.last).to_contain_text("Earlier reasoning was left out.")
        expect(tab.button("Model: fast")).to_be_visible()
        tab.page.reload()
    tab.replies.first.get_by_text("Reasoning").click()
    expect(tab.page.get_by_text("Let me see.")).to_be_visible()


def test_regenerating_with_another_model_is_for_that_reply_only(tab, site):
    tab.ask("Why?", site.fast, "Because")
    site.deep.answer("At length")
    tab.button("Regenerate with another model").click()
    tab.page.get_by_role("menuitem", name="deep").click()
    expect(tab.replies).to_have_text([re.compile("deep.*At length")])
    site.fast.say(overload())
    tab.button("Regenerate").click()
    expect(tab.conversation).to_contain_text(BUSY)
    expect(tab.replies).to_contain_text(["At length"])
    site.fast.answer("In short")
    tab.button("Retry").click()
    expect(tab.replies).to_have_text([re.compile("fast.*In short")])
    expect(tab.questions).to_have_text(["Why?"])


def test_the_list_pages_and_is_searched_as_you_type(tab, site):
    expect(tab.sidebar).to_contain_text("Your chats will be listed here.")
    expect(tab.conversation).to_contain_text("Write a message to begin.")
    for number, text in enumerate(["Zebras", "北京的天气", *["Other"] * 30]):
        site.fast.answer("ok")
        asking = site.client.get_response(
            text, session_id=f"{tab.user}-{number}", metadata={"user": tab.user}
        )
        site.run(asking)
    site.run(site.client.update_session(f"{tab.user}-2", title="Gazelles"))
    tab.page.reload()
    expect(tab.chats).to_have_count(30)
    tab.button("Show more").click()
    expect(tab.chats).to_have_count(32)
    expect(tab.button("Show more")).to_be_hidden()
    search = tab.page.get_by_role("searchbox", name="Search chats")
    for number, query in enumerate(["zebras", "天气", "gaz"]):
        search.fill(query)
        expect(tab.chats).to_have_count(1)
        expect(tab.chats.get_by_role("link")).to_have_attribute("href", re.compile(f"-{number}$"))
    search.fill("giraffe")
    expect(tab.sidebar).to_contain_text("No chat has these words.")


def test_a_chat_has_its_url_and_can_be_renamed_and_deleted(tab, site):
    tab.ask("Hello", site.fast, "Hi")
    expect(tab.page).to_have_url(re.compile(r"/help/\?chat=\w+$"))
    url, title = tab.page.url, "<b>خطة</b> 计划"
    tab.button("Options for Hello").click()
    tab.page.get_by_role("menuitem", name="Rename").click()
    tab.page.get_by_role("textbox", name="Title").fill(title)
    tab.button("Save").click()
    expect(tab.chats).to_have_text([title])
    expect(tab.page).to_have_title(title)
    tab.go_to("New chat")
    expect(tab.replies).to_have_count(0)
    tab.page.go_back()
    expect(tab.replies).to_contain_text(["Hi"])
    tab.button(f"Options for {title}").click()
    tab.page.get_by_role("menuitem", name="Delete").click()
    tab.button("Delete").click()
    expect(tab.chats).to_have_count(0)
    expect(tab.page).to_have_url(site.url)
    tab.page.goto(url)
    expect(tab.page.get_by_role("alert")).to_contain_text("That chat does not exist")


def test_a_reply_goes_on_over_a_reload_and_an_outage(tab, site):
    tab.send("Count")
    expect(tab.conversation.get_by_text("Working…")).to_be_visible()
    site.fast.say("One ")
    expect(tab.replies).to_contain_text(["One"])
    tab.page.reload()
    expect(tab.sidebar).to_contain_text(tab.user)
    site.fast.say("two ")
    expect(tab.replies).to_contain_text(["One two"])
    with site.outage():
        expect(tab.conversation).to_contain_text("Reconnecting…")
        site.fast.say("three ")
    expect(tab.replies).to_contain_text(["One two three"])
    site.fast.answer("four")
    expect(tab.replies.get_by_role("paragraph")).to_have_text(["One two three four"])
    expect(tab.conversation.get_by_text("Working…")).to_be_hidden()
    assert len(site.fast.seen) == 1


def test_usage(tab, site):
    tab.button("Usage").click()
    expect(tab.page.get_by_role("dialog")).to_contain_text("You have not used any model")
    tab.button("Close").click()
    tab.ask("Hello", site.fast, "Hi")
    tab.button("Usage").click()
    cells = tab.page.get_by_role("row", name="fast").get_by_role("cell")
    expect(cells).to_have_text(["1", "1,200", "300", "$0.0054"])


def test_a_reply_that_was_stopped_or_cut_says_so(tab, site):
    tab.ask("One", site.fast, "Too lo", finish_reason="length")
    tab.send("Two")
    site.fast.say("Half")
    expect(tab.replies.last).to_contain_text("Half")
    tab.button("Stop").click()
    for _ in range(2):
        expect(tab.replies).to_contain_text(["token limit", re.compile("Half.*was stopped", re.S)])
        tab.page.reload()
    tab.send("Three")
    tab.button("Stop").click()
    expect(tab.questions.last).to_contain_text("Stopped before a reply.")
    site.fast.answer("At last")
    tab.button("Retry").click()
    expect(tab.replies.last).to_contain_text("At last")


def test_an_edit_survives_failures_and_replaces_what_followed(tab, site):
    tab.ask("One", site.fast, "First")
    tab.ask("Two", site.fast, "Second")
    tab.button("Edit", tab.questions.first).click()
    editor = tab.page.get_by_role("textbox", name="Edit your message")
    editor.fill("Uno")
    with site.outage():
        editor.press("Enter")
        expect(tab.questions.first).to_contain_text(UNREACHABLE)
    tab.page.reload()
    expect(editor).to_have_value("Uno")
    site.fast.say(overload())
    tab.button("Save and send").click()
    expect(tab.questions).to_contain_text(["One", "Two", re.compile(f"Uno.*{BUSY}")])
    site.fast.answer("Primero")
    tab.button("Retry").click()
    expect(tab.replies.get_by_role("paragraph")).to_have_text(["Primero"])
    expect(tab.questions).to_have_text(["Uno"])
    assert texts(site.fast.seen[-1]) == ["Uno"]


def test_replies_are_markdown_and_can_be_copied(tab, site):
    text = "**Bold**\n\n| a | b |\n|---|--:|\n| 1 | 2 |\n\n```python\nx = '<b>'\n```"
    tab.ask("**Show**", site.fast, text, sources=[Passage(text="", source="manual.pdf")])
    expect(tab.questions).to_have_text(["**Show**"])
    expect(tab.replies.get_by_role("strong")).to_have_text("Bold")
    expect(tab.replies.get_by_role("cell", name="2")).to_have_css("text-align", "right")
    expect(tab.replies).to_contain_text(["manual.pdf"])
    for name, copied in (("Copy code", "x = '<b>'\n"), ("Copy", text)):
        tab.button(name, tab.replies).click()
        assert tab.page.evaluate("navigator.clipboard.readText()") == copied


def test_text_stays_text_and_a_reply_fetches_nothing(tab, site):
    outside = site.url.replace("help/", "outside.png")
    markup = f'<img src="{outside}"><script>document.title = "ran"</script>'
    reply = f"{markup}\n\n![cat]({outside}) [click](javascript:alert(1))"
    tab.ask(markup, site.fast, reply, MediaPart(media_type="image/png", url=outside))
    expect(tab.replies.get_by_role("link")).to_have_text(["cat", "Attachment"])
    expect(tab.questions).to_have_text([markup])
    expect(tab.replies).to_contain_text([markup])
    expect(tab.page.locator("article :is(img, script), nav img")).to_have_count(0)
    policy = tab.page.reload().headers["content-security-policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy


def test_files_are_attached_and_their_names_survive_a_reload(tab, site):
    tab.attach("备忘.txt", "text/plain", b"Buy milk")
    tab.box.fill("Read this")
    tab.page.reload()
    expect(tab.box).to_have_value("Read this")
    expect(tab.page.get_by_text("备忘.txt")).to_be_visible()
    expect(tab.button("Send")).to_be_disabled()
    tab.attach("备忘.txt", "text/plain", b"Buy milk")
    tab.attach("dot.png", "image/png", picture())
    tab.ask("Read these", site.fast, "Done")
    expect(tab.questions.get_by_role("img", name="dot.png")).to_have_js_property("naturalWidth", 8)
    expect(tab.questions.get_by_role("link", name="备忘.txt")).to_have_count(1)
    [asked] = site.fast.seen[-1]
    assert "Buy milk" in asked.text
    assert [part.data for part in asked.parts if part.type == "media"] == [picture()]


def test_each_call_is_approved_or_denied(tab, site):
    calls = calling(("refund", {"order": 555}), ("refund", {"order": 777}))
    tab.ask("Refund both", site.fast, "One moment.", *calls.parts)
    tab.page.reload()
    requests = tab.page.get_by_role("group", name="Request for approval")
    expect(requests).to_contain_text(["555", "777"])
    assert site.refunded == []
    tab.button("Approve", requests.first).click()
    expect(requests).to_have_count(1)
    site.fast.say("One is ")
    tab.button("Deny").click()
    expect(tab.replies).to_contain_text(["One is"])
    tab.page.reload()
    site.fast.answer("refunded.")
    whole = re.compile("One moment.*Done.*Denied.*One is refunded.", re.S)
    expect(tab.replies).to_have_text([whole])
    assert site.refunded == [555]


def test_a_failed_turn_shows_its_question_a_plain_reason_and_retry(tab, site):
    site.fast.say(overload())
    tab.send("Hello")
    for _ in range(2):
        expect(tab.questions).to_have_text([re.compile(f"Hello.*{BUSY}")])
        expect(tab.replies).to_have_count(0)
        expect(tab.page.locator("body")).not_to_contain_text("app.py")
        tab.page.reload()
    tab.choose_model("deep")
    site.deep.say("Well, ", overload())
    tab.button("Retry").click()
    expect(tab.replies).to_have_text([re.compile(f"Well,.*{BUSY}", re.S)])
    site.deep.answer("Hi")
    tab.button("Retry").click()
    expect(tab.replies.get_by_role("paragraph")).to_have_text(["Hi"])
    expect(tab.questions).to_have_text(["Hello"])


def test_a_question_is_kept_when_the_budget_is_spent(tab, site):
    tab.ask("One", site.fast, "Costly", usage=Usage(input_tokens=BUDGET))
    tab.send("Two")
    for _ in range(2):
        expect(tab.questions.last).to_have_text(re.compile("Two.*your usage limit.*Retry"))
        tab.page.reload()


def test_a_question_is_kept_while_the_server_is_down(tab, site):
    tab.choose_model("deep")
    tab.page.context.set_offline(True)
    tab.send("Anyone?")
    expect(tab.questions).to_have_text([re.compile(f"Anyone.*{UNREACHABLE}")])
    tab.page.context.set_offline(False)
    tab.page.reload()
    site.deep.answer("Here")
    tab.button("Retry").click()
    expect(tab.replies).to_contain_text(["Here"])
    tab.page.reload()
    expect(tab.questions).to_have_text(["Anyone?"])
    tab.go_to("New chat")
    expect(tab.questions).to_have_count(0)


def test_a_question_whose_answer_was_lost_on_the_way_is_asked_once(tab, site):
    def lose_the_answer(route):
        route.fetch()
        route.abort()

    tab.page.route("**/api/chat", lose_the_answer)
    tab.ask("Hello", site.fast, "Hi")
    expect(tab.questions).to_have_text(["Hello"])
    expect(tab.chats).to_have_text(["Hello"])


def test_a_message_sent_during_a_reply_waits_in_the_box(tab, site):
    tab.send("One")
    site.fast.say("Fir")
    expect(tab.replies).to_contain_text(["Fir"])
    tab.choose_model("deep")
    tab.send("Two")
    expect(tab.page.get_by_text("This will be sent when the reply ends.")).to_be_visible()
    expect(tab.box).to_have_value("Two")
    site.fast.answer("st")
    expect(tab.questions).to_have_text(["One", "Two"])
    tab.send("Three")
    site.deep.say(overload())
    expect(tab.questions.last).to_contain_text(BUSY)
    expect(tab.box).to_have_value("Three")
    assert texts(site.deep.seen[-1]) == ["One", "First", "Two"]


def test_a_draft_is_not_left_for_another_user(tab):
    tab.box.fill("My secret")
    tab.open("someone-else")
    expect(tab.box).to_have_value("")
    assert "secret" not in tab.page.evaluate("JSON.stringify(localStorage)")


def test_changing_chat_during_a_reply_puts_nothing_in_the_wrong_one(tab, site):
    tab.send("Slow")
    site.fast.say("Early ")
    expect(tab.replies).to_contain_text(["Early"])
    tab.box.fill("A draft")
    tab.go_to("New chat")
    expect(tab.box).to_have_value("")
    tab.choose_model("deep")
    site.fast.say("middle ")
    tab.ask("Quick", site.deep, "Other")
    expect(tab.replies.get_by_role("paragraph")).to_have_text(["Other"])
    tab.go_to("Slow")
    site.fast.answer("late")
    expect(tab.replies.get_by_role("paragraph")).to_have_text(["Early middle late"])
    expect(tab.questions).to_have_text(["Slow"])
    expect(tab.box).to_have_value("A draft")


def test_the_view_follows_a_stream_unless_the_reader_has_scrolled_up(tab, site):
    def grow(last_words):
        site.fast.say("Line\n\n" * 40 + f"**{last_words}**\n\n")
        expect(found := tab.replies.get_by_text(last_words, exact=True)).to_be_attached()
        return found

    tab.send("Go")
    expect(grow("First")).to_be_in_viewport()
    tab.conversation.hover()
    tab.page.mouse.wheel(0, -9000)
    expect(tab.questions).to_be_in_viewport()
    expect(second := grow("Second")).not_to_be_in_viewport()
    expect(tab.questions).to_be_in_viewport()
    tab.button("Go to the latest message").click()
    expect(second).to_be_in_viewport()
    expect(grow("Third")).to_be_in_viewport()


def test_it_fits_a_phone_and_follows_dark_mode(visit, site):
    tab, word = visit(**PHONE, color_scheme="dark"), "long" * 60
    tab.ask(word, site.fast, f"{word}\n\n```\n{word}\n```\n\n| {word} | b |\n|---|---|")
    expect(tab.replies.get_by_role("table")).to_be_visible()
    for each in (tab.page.locator("html"), tab.conversation, tab.questions, tab.replies):
        assert each.evaluate("e => e.scrollWidth <= e.clientWidth && e.clientWidth <= 375")
    expect(tab.button("Send")).to_be_in_viewport(ratio=1)
    expect(tab.sidebar).to_be_hidden()
    tab.button("Open the list of chats").click()
    tab.go_to("New chat")
    expect(tab.sidebar).to_be_hidden()
    expect(tab.page.locator("body")).to_have_css("background-color", "rgb(28, 28, 31)")
    tab.page.emulate_media(color_scheme="light")
    expect(tab.page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")


def test_the_keyboard_is_enough_and_everything_has_a_name(tab, site):
    keyboard = tab.page.keyboard

    def reach(name):
        for _ in range(20):
            keyboard.press("Shift+Tab")
            if tab.button(name).last.evaluate("e => e === document.activeElement"):
                return keyboard.press("Enter")
        raise AssertionError(f"No key reaches {name}")

    expect(tab.box).to_be_focused()
    keyboard.type("One")
    keyboard.press("Shift+Enter")
    keyboard.type("two")
    reach("Model: fast")
    keyboard.press("ArrowDown")
    keyboard.press("Enter")
    expect(tab.button("Model: deep")).to_be_focused()
    reach("Skip to the message box")
    site.deep.answer("Hi")
    keyboard.press("Enter")
    expect(tab.page.get_by_role("status").last).to_have_text("deep has replied.")
    assert texts(site.deep.seen[-1]) == ["One\ntwo"]
    reach("Regenerate")
    expect(tab.box).to_be_focused()
    site.deep.answer("Again")
    expect(tab.replies).to_contain_text(["Again"])
    expect(tab.button("Edit")).to_be_enabled()
    reach("Edit")
    keyboard.press("Escape")
    expect(tab.button("Edit")).to_be_focused()
    tree = tab.page.locator("body").aria_snapshot()
    assert re.findall(r'- (?:button|link|textbox|searchbox)(?! ")', tree) == []


def test_any_script_works_and_enter_may_end_a_composition(tab, site):
    keys = tab.page.context.new_cdp_session(tab.page)
    keys.send("Input.imeSetComposition", {"text": "ni", "selectionStart": 2, "selectionEnd": 2})
    keys.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter"})
    keys.send("Input.insertText", {"text": "你好"})
    expect(tab.box).to_have_value("你好")
    expect(tab.questions).to_have_count(0)
    tab.ask("مرحبا!", site.fast, "- أهلا\n\n你好 👋")
    expect(tab.questions.get_by_text("مرحبا!")).to_have_css("direction", "rtl")
    expect(tab.replies.get_by_role("list")).to_have_css("direction", "rtl")
    expect(tab.replies.get_by_text("你好 👋")).to_have_css("direction", "ltr")
    expect(tab.chats).to_have_text(["مرحبا!"])


def test_the_wheel_has_the_page(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=Path(__file__).parents[3], check=True)
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), tmp_path, "zip")
    shipped = tmp_path / "routing_client/web/static"
    assert {path.relative_to(shipped) for path in shipped.rglob("*")} == {
        path.relative_to(FILES) for path in FILES.rglob("*")
    }


def test_thumbs_survive_a_reload_and_can_be_changed_or_taken_back(tab, site):
    tab.ask("One?", site.fast, "First.")
    tab.ask("Two?", site.fast, "Second.")
    good, bad = (tab.button(name, tab.replies.first) for name in ("Good reply", "Bad reply"))
    pressed = tab.conversation.get_by_role("button", pressed=True)

    for thumb, count in [(good, 1), (bad, 1), (bad, 0)]:
        thumb.click()
        expect(thumb).to_have_attribute("aria-pressed", "true" if count else "false")
        expect(thumb).to_be_focused()
        tab.page.reload()
        expect(thumb).to_have_attribute("aria-pressed", "true" if count else "false")
        expect(pressed).to_have_count(count)

    tab.page.route("**/score", lambda route: route.abort())
    good.click()
    expect(tab.page.get_by_text(UNREACHABLE)).to_be_visible()
    expect(pressed).to_have_count(0)
