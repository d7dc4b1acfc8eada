"""Chromium, and the page as a user finds things on it: by their roles and names."""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

WAIT_MS = 20_000
REPORT_VIOLATIONS = """
addEventListener("securitypolicyviolation", (event) => reportError(Error(event.violatedDirective)))
"""


@contextmanager
def chromium():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("The page's tests need `chromium` on PATH.")
    expect.set_options(timeout=WAIT_MS)
    # No name resolves, so nothing can leave this machine.
    flags = ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        with playwright.chromium.launch(executable_path=program, args=flags) as browser:
            yield browser


class Tab:
    """`faults` gathers script errors, breaches of the policy, and requests that leave the app."""

    def __init__(self, context, url):
        self.page = page = context.new_page()
        self.url, self.faults = url, []
        page.set_default_timeout(WAIT_MS)
        page.add_init_script(REPORT_VIOLATIONS)
        page.on("pageerror", self.faults.append)
        page.on("request", self._check)
        self.box = page.get_by_role("textbox", name="Message", exact=True)
        self.questions = page.get_by_role("article", name="Your message")
        self.replies = page.get_by_role("article", name="Reply")
        self.conversation = page.get_by_role("region", name="Conversation")
        self.sidebar = page.get_by_role("navigation", name="Chats")
        self.chats = self.sidebar.get_by_role("listitem")

    def open(self, user, query=""):
        self.page.context.add_cookies([{"name": "user", "value": user, "url": self.url}])
        self.user = user
        self.page.goto(self.url + query)
        expect(self.box).to_be_enabled()

    def button(self, name, within=None):
        return (within or self.page).get_by_role("button", name=name, exact=True)

    def send(self, text):
        self.box.fill(text)
        self.box.press("Enter")

    def ask(self, text, model, answer, *parts, **ending):
        """A whole turn."""
        count = self.replies.count()
        model.answer(answer, *parts, **ending)
        self.send(text)
        expect(self.button("Regenerate", self.replies.nth(count))).to_be_visible()

    def choose_model(self, name):
        self.page.get_by_role("button", name="Model:").click()
        self.page.get_by_role("menuitemradio", name=name).click()
        expect(self.button(f"Model: {name}")).to_be_visible()

    def go_to(self, title):
        self.sidebar.get_by_role("link", name=title, exact=True).click()

    def attach(self, name, media_type, content):
        with self.page.expect_file_chooser() as chooser:
            self.button("Attach files").click()
        chooser.value.set_files({"name": name, "mimeType": media_type, "buffer": content})
        expect(self.button(f"Remove {name}")).to_be_visible()

    def _check(self, request):
        if not request.url.startswith((self.url, "data:")):
            self.faults.append(request.url)
