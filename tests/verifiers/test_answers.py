import pytest
from hypothesis import given
from hypothesis import strategies as st

import afteraction
from afteraction.verifiers.functions.answers import answer_matches

# For each type and key: answers that are right, wrong, and open to doubt.
CASES = {
    ("number", "12"): (
        ["12", "12.", "12.00", "**12**", "000012", "twelve", "There are 12 orders.", "12 km", "$12", "12 (twelve)",
         "In 2023 there were 12.", "12, not 13", "Not 13 but 12", "As of March 3, 2026: 12", "12 out of 50", "12th",
         "Order #441 has 12 items", "The one with 12"],
        ["", "1.12", "-12", "\u221212", "12,500", "120", "12k", "A12", "12.5", "12 or 13", "11, 12, 13", "10-12",
         "12-14", "between 12 and 14", "It is not 12", "It isn't 12.", "more than 12", "12 is wrong", "12:30", "12/13",
         "13, or maybe it is 12", "I don't think it is 12", "see https://a.test/12", "1.12.3"],
        ["12 shipped, while 7 were lost", "Order #12 has 5 items"],
    ),
    ("number", "12500"): (["12,500", "12 500", "12'500.00", "12.500,00", "12.5k", "1.25e4"], ["12,50"], ["12.500"]),
    ("number", "$1,200.50"): (
        ["1200.5", "USD 1.200,50", "3 orders, totalling $1200.50"], ["€1,200.50", "-$1,200.50"], [],
    ),
    ("number", "15%"): (["15 %", "15 percent", "0.15", "15"], ["0.15%", "1.5%"], []),
    ("number", "1.5 km"): (["1500 m", "1,5 km", "1.5", "1.5km, in 20 min"], ["1.5 mi", "1.5 kg", "1.5 km or 2"], []),
    ("number", "90 min"): (["1 h 30 min", "1.5 hours", "1 hour and 30 minutes"], ["90 s", "2 h, 90 min"], []),
    ("number", "2000000"): (["2 million", "$2M"], ["2 m"], []),
    ("number", "0"): (["None", "zero", "0.0"], ["10", "N/A"], []),
    ("date", "2026-03-14"): (
        ["March 14, 2026", "14th of March 2026", "3/14/26", "14.03.2026", "14. März 2026", "2026-03-14T09:00:00Z"],
        ["March 14, 2025", "March 15", "not 2026-03-14", "2026-03-14 or 2026-03-15", "13 or 14 March 2026", "soon"],
        ["March 14"],
    ),
    ("date", "2026-03-04"): (["4 Mar 2026", "04.03.2026"], ["3 April 2026"], ["03/04/2026", "04/03/2026"]),
    ("date", "03/04/2026"): (["3/4/2026"], ["04/03/2026"], ["March 4, 2026"]),
    ("date", "March 14"): (["14 March", "2026-03-14", "3/14"], ["March 14 or 15", "March 1"], []),
    ("date", "2026-03-14 19:00:00"): (["March 14, 2026 at 7pm"], ["March 14, 2026", "March 14, 2026 at 8pm"], []),
    ("time", "19:00"): (["7 PM", "7 in the evening"], ["7 AM", "7pm or 8pm", "not 19:00", "6-7pm"], ["7:00"]),
    ("url", "https://shop.test/a%20b?x=1&y=2"): (
        ["It is http://www.SHOP.test/a%20b/?y=2&x=1#top.", "[here](https://shop.test:443/a%20b?x=1&y=2&utm_source=z)"],
        ["https://shop.test/a%20b?x=1", "https://shop.test.evil.test/a%20b?x=1&y=2", "https://shop.test/A%20b?x=1&y=2",
         "https://shop.test/a%20b?x=1&y=2 or https://shop.test/", "https://a.test/?to=https://shop.test/a%20b?x=1&y=2"],
        [],
    ),
    ("url", "localhost:8140/a"): (["http://localhost:8140/a/"], ["localhost:8141/a", "localhost:8140/ab"], []),
    ("yes_no", "true"): (
        ["Yes", "yes, there are no errors", "The answer is yes."],
        ["No.", "yes and no", "Yes or no", "That is not true", "eyes", "N/A"],
        ["It is in stock"],
    ),
    ("yes_no", "no"): (["No", "No it is not", "False"], ["Yes", "nothing"], ["No idea"]),
    ("text", "Choir practice"): (
        ["choir practice.", 'The event is "Choir practice"'],
        ["Choir", "Choir practice or Dentist", "It is not choir practice", "Choir practices", "Gym, choir practice"],
        ["Junior choir practice"],
    ),
    ("set", ("Smith, Ann", "Bo")): (
        ["Bo and Smith, Ann", '["Smith, Ann", "Bo"]', "They are:\n1. Bo\n2. Smith, Ann"],
        ["Bo", "Bo, Bo", "Bo, Bo, Smith, Ann", "Bo, Smith, Ann, Cy", "Bo or Smith, Ann", "Cy, Bo, Smith, Ann"],
        ["Bo and Smith, Ann replied"],
    ),
    ("list", ("12", "5")): (["12, 5", "- 12\n- 5"], ["5, 12", "1.12, 5", "-12, 5", "12.5"], []),
    ("number", "6"): (
        ["<answer>6</answer>", "_6_", "1. Opened reviews\n2. Filtered\nThere are 6.", "9 less 3.\nFINAL ANSWER: 6",
         "I couldn't search but counted 6.", "6 orders have more than 6 items", "Total -> 6", "6. Maybe you need more"],
        ["6+", "anything but 6", "I doubt it is 6", "6 or some other number", "6 and a half", "Answer: 6\nOr 7"],
        ["I stopped at page 6.", "It is not, in my view, 6", "6 (4 open, 2 closed)", "The number not done is 6"],
    ),
    ("number", "zero"): (["There are no reviews.", "No results were found."], [], ["None of my attempts worked."]),
    ("number", "1"): (["One."], [], ["No one knows.", "Which one do you mean?"]),
    ("number", "150"): (["one hundred and fifty", "150 min (2.5 hours)"], ["150 min or 3 hours"], []),
    ("number", "2019"): (["It opened on 4 May 2019."], ["before 2019", "4 May 2019 or 4 May 2020"], []),
    ("date", "2023-10-15"): (
        ["15-Oct-2023", "October 15, 2023 - 3 events"],
        ["after 2023-10-15", "October 15, 2023 or the day after", "14 and 15 October 2023"],
        [],
    ),
    ("url", "http://a.test/12"): (["<http://a.test/12>", "README.md: http://a.test/12"], ["a.test/12 or /13"], []),
    ("yes_no", "yes"): (
        ["Yes, order no. 12 has shipped.", "Yes, the flag is set to false."],
        ["Maybe yes, maybe not", "Yes. False."],
        ["I can't tell whether that is true.", "Yes if it is closed"],
    ),
    ("yes_no", "false"): (["No you don't.", "That is not true"], ["I can't say yes"], ["No-one could tell me"]),
    ("text", "Flex Band"): (
        ["Flex™ Band", "In 2022, the top product was Flex Band.", "It's Flex Band"],
        ["The wrong answer is Flex Band", "Flex Band is not it", "Flex Band (or Ball)", "Ball\nFlex Band"],
        ["The answer is Ball. The runner-up is Flex Band", "Flex Band, with 5 sold", "Ball\nStrap\nalso: Flex Band"],
    ),
    ("set", ("Ann", "Bo")): (["On May 3, 2023, they were: Ann, Bo"], [], ["- Ann (9:00)\n- Bo (10:00)"]),
    ("list", ("132", "133")): (["132,133"], ["133,132"], []),
}  # fmt: skip


@pytest.mark.parametrize(("kind", "key"), CASES)
def test_answers_are_judged_as_a_careful_reader_would(kind, key):
    keys = [key] if isinstance(key, str) else list(key)
    groups = zip(CASES[kind, key], (True, False, None), strict=True)
    expected = {answer: verdict for answers, verdict in groups for answer in answers}
    assert {answer: answer_matches(answer, keys, kind, 0) for answer in expected} == expected


def test_a_tolerance_is_in_the_keys_unit():
    assert [answer_matches(answer, ["1 km"], "number", 0.1) for answer in ("1100 m", "1101 m")] == [True, False]


PIECES = st.sampled_from([*"0129.,/-: e%$\n\0(İſ²٣", "or ", "not ", "million", "March ", "http://", "[", "pm", "one "])


@given(st.lists(PIECES).map("".join), st.sampled_from(list(CASES)))
def test_no_answer_raises(answer, case):
    kind, key = case
    assert answer_matches(answer, [key] if isinstance(key, str) else list(key), kind, 0) in (True, False, None)


TASK = """
task: asked
title: Asked
constants: {blank: "", nothing: [], word: twelve-ish}
params: {count: integer}
milestones:
  - {id: answer, title: Answer, weight: 100, needs: [trajectory], exists: "SELECT ref, %s AS holds FROM answers"}
scene: {devices: {pc: {platform: linux, sources: [trajectory]}}, params: {count: 12}}
cases:
  - {name: right, rows: {answers: [{answer: There are 12.}]}, expect: {score: 1}}
  - {name: none given, rows: {answers: [{claim: success}]}, expect: {score: 0}}
"""


def test_a_task_calls_them_with_a_param_of_any_type(tmp_path):
    (tmp_path / "task.yaml").write_text(TASK % "answer_is_number(answer, $count)")
    assert [case.failure for case in afteraction.run_rule_cases(tmp_path) if case.rule == "asked"] == [None, None]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("answer_is_text(answer, $blank)", "is empty"),
        ("answer_is_number(answer, ' ')", "is empty"),
        ("answer_is_set(answer, $nothing)", "is empty"),
        ("answer_is_list(answer, ['a', ''])", "is empty"),
        ("answer_is_date(answer, $word)", "is not one date"),
    ],
)
def test_an_empty_or_unreadable_key_is_a_rule_error(tmp_path, call, cause):
    (tmp_path / "task.yaml").write_text(TASK % call)
    assert [fault.severity for fault in afteraction.check_rules(tmp_path) if cause in fault.message] == ["error"]
