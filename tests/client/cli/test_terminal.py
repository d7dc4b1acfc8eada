from tests.referee import Reply

CTRL_C, CTRL_D, UP, ALT_ENTER = "\x03", "\x04", "\x1b[A", "\x1b\r"


def test_ctrl_c_stops_a_reply_and_not_the_program(user, slow):
    with user.open_terminal("chat") as terminal:
        terminal.enter("/route slow")
        terminal.enter("Tell a story")
        slow.say("Once upon")
        terminal.wait_for("[slow]\nOnce upon")
        terminal.press("typed ahead\r" + CTRL_C)
        terminal.wait_for("Stopped. What was said is kept")

        terminal.wait_for_prompt()
        terminal.press("half a line" + CTRL_C)
        terminal.wait_for("To leave, press Ctrl-D")
        terminal.enter("/route fast")
        terminal.wait_for_prompt()
        terminal.press(UP + UP + ALT_ENTER + "please\r")
        terminal.wait_for("[fast]\nok")
        terminal.wait_for_prompt()
        terminal.press(CTRL_D)
        assert terminal.exit_status() == 0
    assert terminal.text.count("Once upon") == 1
    assert user.texts() == ["Tell a story", "Once upon", "Tell a story\nplease", "ok"]


def test_a_reply_taller_than_the_screen_streams_and_appears_once(user, slow):
    code = [f"value_{n} = {n}" for n in range(60)]
    with user.open_terminal("chat") as terminal:
        terminal.enter("/route slow")
        terminal.enter("Go")
        slow.say("## Ti", "tle\n\nSome **bo", "ld** text\nof List<String>\n\n1. one\n\n2")
        terminal.wait_for("Some bold text")
        slow.say(". two\n\n```python\n", *(f"{line}\n" for line in code))
        terminal.wait_for(code[-1])
        slow.say("```\n\n", ">" * 40 + " deep\n\nThe end.")
        slow.finish()
        terminal.wait_for_prompt()
    assert terminal.text.split("[slow]\n")[1].splitlines() == [
        *("Title", "", "Some bold text", "of List<String>", "", " 1 one", " 2 two", ""),
        *code,
        *("", ">" * 40 + " deep", "", "The end.", "", ">"),
    ]


def test_text_stays_text(user, referee):
    referee.script(
        Reply("[red]x[/red] :smile: \x1b]0;title\x07 &#27;[2J [bank](http://127.0.0.1/other)"),
        Reply("[/bold] \x1b]0;title\x07", status=404),
    )
    with user.open_terminal("chat", "--session", "[/b]\x1b]0;title\x07") as terminal:
        terminal.wait_for(r"Session '[/b]\x1b]0;title\x07', new")
        terminal.enter("one")
        terminal.wait_for(r"[red]x[/red] :smile: \x1b]0;title\x07 &#27;[2J bank (http://127.0.0.1/")
        terminal.enter("two")
        terminal.wait_for(r"[/bold] \x1b]0;title\x07")
        terminal.enter("/explain")
        terminal.wait_for("The last turn failed")
        terminal.enter("/history")
        terminal.wait_for("[fast] [red]x[/red]")
        terminal.enter("/quit")
        assert terminal.exit_status() == 0
    with user.open_terminal("sessions", "list") as listing:
        listing.wait_for(r"[/b]\x1b]0;title\x07")
    assert "\x1b]" not in terminal.raw + listing.raw


def test_a_session_whose_route_is_gone_waits_to_be_moved(user, referee):
    with user.client() as client:
        client.set_active_route("default", "deep")
    user.config.write_text(user.config.read_text().replace("routes.deep", "routes.renamed"))
    with user.open_terminal("chat") as terminal:
        terminal.wait_for("There is no route 'deep'")
        terminal.enter("Hello")
        terminal.wait_for("Error: There is no route 'deep'")
        assert not referee.requests
        terminal.enter("/route renamed")
        terminal.enter("Again")
        terminal.wait_for("[renamed]\nok")
    assert "set_active_route" not in terminal.text


def test_delete_asks_first(user):
    with user.client() as client:
        client.add_messages("s", "keep me")
    with user.open_terminal("sessions", "delete", "s") as terminal:
        terminal.wait_for("Erase session 's' and its 1 message?")
        terminal.press("\r")
        assert terminal.exit_status() == 1
    assert user.texts("s") == ["keep me"]
