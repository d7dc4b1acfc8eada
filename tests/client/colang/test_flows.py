"""How flows start, wait, interrupt each other and end."""

import pytest

from routing_client.colang import ColangError

DESK = """
    define flow booking
      user book
      bot when
      user date
      bot booked
    define flow hours
      user hours
      bot nine
    define flow help
      user help
      bot which
      user topic
      bot helped
    define flow quit
      user quit
      bot bye
      stop
      bot never
"""


@pytest.mark.parametrize(
    ("said", "answered"),
    [
        ("book date book date", "WHEN BOOKED WHEN BOOKED"),
        ("date", "FALLBACK"),
        ("book hours date", "WHEN NINE BOOKED"),
        ("book other date", "WHEN FALLBACK BOOKED"),
        ("book help date topic date", "WHEN WHICH FALLBACK HELPED BOOKED"),
        ("book book date", "WHEN FALLBACK BOOKED"),
        ("book help quit topic date", "WHEN WHICH BYE FALLBACK FALLBACK"),
    ],
)
async def test_waiting_and_interruption(terse, chat, said, answered):
    assert await chat(terse(DESK)).texts(*said.split()) == answered.split()


async def test_finished_only_when_no_flow_waits(terse, chat):
    bot = chat(terse(DESK))
    replies = [await bot.reply(text) for text in ("book", "hours", "date", "hours", "other")]
    assert [reply.messages[-1].finished for reply in replies] == [False, False, True, True, True]


@pytest.mark.parametrize(
    ("answer", "reply"), [("yes", "GOOD\nEND"), ("nope", "BAD\nEND"), ("other", "EH\nEND")]
)
async def test_when_takes_the_first_branch_that_fits(terse, chat, answer, reply):
    script = terse("""
        define user no
          "no"
        define flow
          user survey
          bot ask
          when user yes
            bot good
          else when user no or user nope
            bot bad
          else when user ...
            bot eh
          bot end
    """)
    assert await chat(script).texts("survey", answer) == ["ASK", reply]


@pytest.mark.parametrize(
    ("first", "second", "winner"),
    [(1, 1, "ONE"), (1, 2, "TWO"), (0.9, 0.9, "ONE"), (0.5, 0.8, "FALLBACK")],
)
async def test_priority_and_then_definition_order(terse, chat, first, second, winner):
    script = terse(f"""
        define flow one
          priority {first}
          user go
          bot one
        define flow two
          priority {second}
          user go
          bot two
    """)
    assert await chat(script).texts("go", "go") == [winner, winner]


async def test_a_running_flow_wins_a_tie(terse, chat):
    script = terse("""
        define flow
          user yes
          bot what
        define flow
          user go
          bot sure
          user yes
          bot done
    """)
    assert await chat(script).texts("go", "yes", "yes") == ["SURE", "DONE", "WHAT"]


async def test_subflows_wait_return_and_never_start_by_themselves(terse, chat):
    script = terse("""
        define subflow sign in
          user password
          bot welcome
          return
          bot never
        define flow
          user balance
          bot who
          $next = "sign in"
          do $next
          bot rich
    """)
    said = await chat(script).texts("password", "balance", "other", "password")
    assert said == ["FALLBACK", "WHO", "FALLBACK", "WELCOME\nRICH"]


async def test_loops_and_conditions(terse, chat):
    script = terse("""
        define bot count
          "$i"
        define flow
          user go
          $i = 0
          while True:
            $i += 1
            if $i == 2
              continue
            else if $i > 4
              break
            else
              if $i == 3
                pass
              bot count
          bot done
    """)
    assert await chat(script).texts("go") == ["1\n3\n4\nDONE"]


async def test_a_flow_that_repeats_itself_keeps_a_small_state(terse, chat):
    script = terse("""
        define flow
          user go
          do again
        define subflow again
          bot more
          user yes
          if True
            do again
    """)
    bot = chat(script)
    await bot.reply("go")
    states = [(await bot.reply("yes")).messages[-1].state for _ in range(60)]
    assert states[0] == states[-1]
    assert states[-1]["runs"]


async def test_a_flow_can_follow_a_bot_message_or_an_event(terse, chat):
    script = terse("""
        define bot noted
          "noted $event.size"
        define flow
          user go
          $warn = True
          bot one
        define flow
          bot ...
          if $warn
            $warn = False
            bot careful
        define flow
          user order
          create event Ordered(size=1 + 1)
        define flow
          event Ordered(size=3)
          bot never
        define flow
          event Ordered(size="...")
          bot noted
    """)
    assert await chat(script).texts("go", "order") == ["ONE\nCAREFUL", "noted 2"]


async def test_an_extension_flow_lets_the_others_go_on(terse, chat):
    script = terse("""
        define extension flow note
          priority 2
          user ...
          bot noted
          bot twice
        define flow
          user go
          bot one
    """)
    said = await chat(script).texts("go", "other")
    assert said == ["NOTED\nTWICE\nONE", "NOTED\nTWICE\nFALLBACK"]


async def test_steps_above_the_opening_count_only_when_the_flow_starts(terse, chat):
    script = terse("""
        define bot show
          "[$mode]"
        define flow
          $mode = "on"
          user go
          bot show
        define flow
          user peek
          bot show
    """)
    assert await chat(script).texts("peek", "go", "peek") == ["[]", "[on]", "[on]"]


async def test_the_last_message_can_be_removed(terse, chat):
    script = terse("""
        define flow
          user go
          bot one
          bot two
          bot remove last message
          bot "three, $user_message"
    """)
    assert await chat(script).texts("go") == ["ONE\nthree, go"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("while True\n    $i = 1", "over 10,000 steps"),
        ("while True\n    bot again", "over 100 steps that speak"),
        ("do deep\ndefine subflow deep\n  do deep\n  bot never", "nested over 50"),
        ("do deep\ndefine subflow deep\n  do deep", "over 10,000 steps"),
        ("do $nothing", "no flow `None`"),
    ],
)
async def test_a_turn_is_bounded(terse, chat, body, cause):
    bot = chat(terse(f"define flow\n  user go\n  {body}"))
    with pytest.raises(ColangError, match=rf"flows\.co:\d+: .*{cause}"):
        await bot.reply("go")
    assert await bot.texts("other") == ["FALLBACK"]
