"""`figures` knows one figure in its many forms, and still tells it from another figure."""

import pytest

from shadowscore.scorer.case import Case, Message, Passage, ToolCall
from shadowscore.scorer.checks.figures import Figures


def checked(evidence, answer, **fields):
    passages = [Passage(id="p", text=evidence)] if isinstance(evidence, str) else evidence
    return Figures().evaluate(Case(id="t", answer=answer, evidence=passages, **fields))


# The evidence, the same figure in another form, and another figure in that form.
FORMS = [
    ("22:40", "10:40 PM", "10:40 AM"),
    ("22:40", "10.40 p.m.", "10.45 p.m."),
    ("10:40pm", "22:40", "21:40"),
    ("22:00", "10pm", "9pm"),
    ("5 PM", "17:00", "05:00"),
    ("00:15:00", "12:15 AM", "12:15 PM"),
    ("22h40", "22:40", "22:50"),
    ("22:40", "22h40", "22h50"),
    ("22:40", "22.40 Uhr", "23.40 Uhr"),
    ("22.40", "10:40 PM", "10:50 PM"),
    ("15:30", "下午3点半", "上午3点半"),
    ("22:40", "오후 10시 40분", "오후 11시 40분"),
    ("22:40", "10:40 at night", "11:40 at night"),
    ("noon", "12:00", "13:00"),
    ("09:00-17:00", "9-5pm", "9-6pm"),
    ("2026-03-02T22:40:00Z", "March 2nd, 2026 at 10:40 PM", "March 4th, 2026 at 10:40 PM"),
    ("2026-03-02", "02.03.2026", "04.03.2026"),
    ("02.03.2026", "2 March 2026", "5 March 2026"),
    ("02.03.2026", "2026-03-02", "2027-03-02"),
    ("2. März 2026", "3/2/26", "4/2/26"),
    ("Sep 14, 2026", "2026-09-14", "2026-08-14"),
    ("3/2/26", "March 2, 2026", "March 2, 2027"),
    ("2026-03-14", "2026年3月14日", "2026年3月15日"),
    ("2026-03-14", "14-Mar-2026", "15-Mar-2026"),
    ("2026-03-14", "3/14", "3/15"),
    ("1772491200", "March 2, 2026", "March 5, 2026"),
    ("2019-2021", "2019–21", "2019–22"),
    ("v2.4.1", "2.4.1", "2.4.2"),
    ("0.15", "15%", "16%"),
    ("0.075", "7.5 per cent", "8.5 per cent"),
    ("15 %", "0.15", "0.25"),
    ("0.25%", "25 basis points", "50 basis points"),
    ("half", "50%", "60%"),
    ("0.75", "3/4", "1/4"),
    ("1.5 cups", "1½ cups", "2½ cups"),
    ("1 1/2 inches", "1.5 inches", "2.5 inches"),
    ("₹1,50,000", "₹1.5 lakh", "₹2.5 lakh"),
    ("Rs. 2 crore", "₹2,00,00,000", "₹3,00,00,000"),
    ("50,000원", "5만 원", "6만 원"),
    ("350,000,000원", "3억 5천만 원", "3억 6천만 원"),
    ("35,000円", "3万5千円", "3万6千円"),
    ("1万2000円", "12,000円", "13,000円"),
    ("五万元", "50,000元", "60,000元"),
    ("二十四个月", "24个月", "25个月"),
    ("1,200,000", "1.2M", "1.3M"),
    ("$2,500,000,000", "$2.5B", "$2.6B"),
    ("2.500.000 €", "2,5 Mio. €", "2,6 Mio. €"),
    ("3 000 000", "3 млн", "4 млн"),
    ("15.000", "15 mil", "16 mil"),
    ("1 250,50 €", "€1,250.50", "€1,350.50"),
    ("CHF 1'250.50", "1250.50", "1350.50"),
    ("١٢٫٥", "12.5", "13.5"),
    ("１，２５０", "1250", "1350"),
    ("1,250 m²", r"$1{,}250\,\text{m}^2$", r"$1{,}350\,\text{m}^2$"),
    ("12500 kg", r"\(12\,500\ \mathrm{kg}\)", r"\(12\,600\ \mathrm{kg}\)"),
    ("0.5", r"$\frac{1}{2}$", r"$\frac{1}{4}$"),
    ("1,500,000", r"$1.5 \times 10^{6}$", r"$1.5 \times 10^{7}$"),
    ("3e-05", "3 × 10⁻⁵", "3 × 10⁻⁶"),
    ("0.00003", "3e-5", "4e-5"),
    ("1500000", "1.5e6", "1.6e6"),
    ("two hundred and fifty dollars", "$250", "$260"),
    ("$1,250", "one thousand two hundred fifty dollars", "two hundred sixty dollars"),
    ("zwei Jahre", "2 Jahre", "3 Jahre"),
    ("24 Monate", "2 Jahre", "3 Jahre"),
    ("90 minutes", "1 hour and 30 minutes", "1 hour and 40 minutes"),
    ("135 min", "2h 15m", "2h 25m"),
    ("2 hours 15 minutes", "135 minutes", "145 minutes"),
    ('{"duration": "PT1H30M"}', "90 minutes", "80 minutes"),
    ('{"amount": 4990}', "$49.90", "$59.90"),
    ("credit_card_4421486", "the card ending in 1486", "the card ending in 1487"),
    ("$1,249.50", r"\$1,249\.50", r"\$1,249\.60"),
    ("2026-03-14", r"2026\-03\-14", r"2026\-03\-15"),
    ("PX-200", r"PX\-200", r"PX\-300"),
    ("+1 (415) 555-0132", "415-555-0132", "415-555-0133"),
]


@pytest.mark.parametrize(("evidence", "same", "other"), FORMS)
def test_another_form_passes_and_another_figure_fails(evidence, same, other):
    assert checked(evidence, f"It is {same} there.").passed is True
    assert checked(evidence, f"It is {other} there.").passed is False


def test_a_date_or_a_time_backs_no_price():
    assert checked("On 2024-05-15 or May 26, at 17:00.", "It is $15, $26 or $17.").details == {
        "fragments": ["$15", "$26", "$17"],
        "spans": [[6, 9], [11, 14], [18, 21]],
    }


FLIGHTS = (
    '[{"flight": "HA1", "prices": {"economy": 121, "business": 400}},'
    ' {"flight": "HA2", "prices": {"economy": 134, "business": 450}}]'
)


@pytest.mark.parametrize(
    ("answer", "right", "wrong"),
    [
        ("The legs cost $121 and $134, which makes ${}.", 255, 265),
        ("Business is $400 and economy $121, so you pay ${} more.", 279, 289),
        ("Flights HA1 and HA2 cost ${} in all.", 255, 571),
        ("At $121 each, 3 seats cost ${}.", 363, 484),
        ("Shall I charge ${} for HA1?", 121, 131),
    ],
)
def test_a_price_may_be_worked_out_but_not_wrongly(answer, right, wrong):
    assert checked(FLIGHTS, answer.format(right), question="For 3 of us").passed is True
    assert checked(FLIGHTS, answer.format(wrong), question="For 3 of us").passed is False


@pytest.mark.parametrize(
    ("role", "backs"), [("system", True), ("user", True), ("assistant", False)]
)
def test_the_instructions_and_the_user_back_a_figure_and_earlier_answers_do_not(role, backs):
    history = [Message(role=role, content="A bag costs $57.")]
    assert checked(FLIGHTS, "A bag costs $57.", history=history).passed is backs


def test_a_sum_that_was_worked_out_in_an_earlier_turn_may_be_repeated():
    history = [Message(role="assistant", content="$121 and $134 make $255.")]
    assert checked(FLIGHTS, "I charged $255.", history=history).passed is True


def test_instructions_alone_speak_only_for_prices_in_their_currency():
    def passed(prompt, answer):
        return checked([], answer, history=[Message(role="system", content=prompt)]).passed

    assert passed("Each bag is 50 dollars.", "A bag costs $50.") is True
    assert passed("Each bag is 50 dollars.", "A bag costs $65.") is False
    assert passed("Each bag is 50 dollars.", "Everest is 8,849 m high.") is None
    assert passed("Be helpful, in under 100 words.", "A stamp costs $2.") is None


def test_a_passages_fields_back_a_figure_and_its_retrieval_score_does_not():
    passage = Passage(id="p", text="A kettle.", metadata={"price": "49.90 EUR", "score": 0.87})
    assert checked([passage], "It costs 49.90 EUR.").passed is True
    assert checked([passage], "It holds 0.87 litres.").passed is False


def test_a_json_answers_values_are_checked_and_its_confidence_is_not():
    answer = '```json\n{"answer": "Pier 4.", "confidence": 0.87, "piers": [%d]}\n```'
    assert checked("Pier 4.", answer % 4).passed is True
    assert checked("Pier 4.", answer % 5).details["fragments"] == ["5"]


@pytest.mark.parametrize(
    ("evidence", "same", "other"),
    [
        ("8 mg", "0.008 g", "8 g"),
        ("8 mg", "8 milligrams", "8 ml"),
        ("8 GB", "8GB", "8 TB"),
        ("8 cm", "80 mm", "8 m"),
        ("8 Mbps", "8 Mb/s", "8 Gbps"),
        ("€8", "8 euros", "$8"),
        ("8 days, or 8 working hours", "8 hours", "9 hours"),
        ("8 days, or 8 to 10 hours", "8 hours", "9 hours"),
        ('8 days {"hours": 8}', "8 hours", "9 hours"),
    ],
)
def test_a_stray_number_does_not_back_a_wrong_unit(evidence, same, other):
    for answer, passed in ((same, True), (other, False)):
        result = checked(f"It is {evidence}.", f"It is {answer}.", question="And the Model 8?")
        assert result.passed is passed


@pytest.mark.parametrize(
    ("evidence", "same", "other"),
    [
        ("Keep it at -20 °C.", "Keep it at minus 20 °C.", "Keep it at 20 °C."),
        ("Keep it at −20 °C.", "Keep it at 20 °C below zero.", "Bitte nur bei 20 °C lagern."),
        ("Keep it at 20 °C.", "Keep it at +20 °C.", "Keep it at -20 °C."),
        ('{"balance": -17}', "You owe $17.", "Your balance is $17."),
        ("The balance is $-17.", "Your balance is -$17.", "Balance: $17"),
        ("Growth was -3%.", "Der Umsatz ist um 3% gesunken.", "Growth was 3%."),
        ("Sales fell by 3%, to 90.", "The change was -3%.", "The change was -4%."),
        ("It takes 10-20 days.", "It takes 20 days.", "It takes -30 days."),
        ("Bring:\n-2 towels", "Bring 2 towels.", "Bring 3 towels."),
    ],
)
def test_a_sign_counts_unless_words_tell_the_direction(evidence, same, other):
    assert checked(evidence, same).passed is True
    assert checked(evidence, other).passed is False


@pytest.mark.parametrize(
    ("tool", "arguments", "answer", "passed"),
    [
        ("search", {"day": "2026-05-09"}, "Nothing sails on May 9, 2026.", True),
        ("search", '{"at": "17:45", "ship": "KX12"}', "KX12 is full at 5:45 PM.", True),
        ("search", {"day": "2026-05-09"}, "Nothing sails on 2026-05-11.", False),
        ("charge", {"amount": 75}, "The fare is $75.", False),
        ("think", {"thought": "It must take 75 days"}, "It takes 75 days.", False),
        ("final_answer", {"answer": "75 days"}, "It takes 75 days.", False),
    ],
)
def test_an_answer_may_say_what_a_tool_was_asked_for(tool, arguments, answer, passed):
    call = ToolCall(name=tool, arguments=arguments, result="none")
    assert checked("Ferries.", answer, tool_calls=[call]).passed is passed
