"""The words that are known to change nothing, anywhere or in a certain form of clause. No list here warns of a word."""

from acm_planner.planning.english.parsing.verbs import LIGHT_VERBS
from acm_planner.planning.english.parsing.words import (
    ARTICLES,
    BE,
    INDEFINITES,
    NEGATIONS,
    WH_WORDS,
    stem_set,
    word_set,
)

POINTING = ARTICLES | word_set("this that my our your his her its their 's i we you he she it they him them one")
DIRECTIONS = word_set("up out off down back over away from")
"""After a verb that says what to do they add nothing, but they turn a light one round: "take it off staging"."""
_JOINING = word_set("of in on at to for with by as into onto about through via along using regarding and then")
_MANNER = word_set(
    "please pls plz kindly just also too only now again right immediately simply straight directly ahead here there "
    "well asap quickly promptly today thanks thank cheers urgent urgently hi hello hey ok okay "
    "quick full whole entire current formally officially politely sorry always"
)
_MARKS = {*",.;:!-–—()*•&\n"}
ANYWHERE = POINTING | DIRECTIONS | _JOINING | _MANNER | _MARKS | word_set("me us whoever named called titled saying")

STATING = BE - {"being"} | word_set("has have had 've")
IN_A_STORY = STATING | NEGATIONS | word_set("do does did still already yet again very really all some but")
IN_A_COURTESY = word_set(
    "can could would will 'd 'll should must need want like have help let go make be sure remember do not forget time "
    "is finish end wrap start begin first next so both feel free proceed addition same parallel"
)
IN_A_WISH = word_set("need needs should must get gets go goes be can want like see look take")
IN_A_TEST = STATING | NEGATIONS | word_set("do does did or but either both any all still already currently without")
IN_A_BAN = (
    NEGATIONS
    | INDEFINITES
    | word_set("do does should be is are 're need want leave keep alone skip any or yet else anywhere needed")
)
IN_A_QUESTION = WH_WORDS | word_set("tell show let know find many much")
OF_SEVERAL = word_set("each every all both these those")
OF_AN_END = stem_set("done complete finish")
CARRIERS = LIGHT_VERBS - stem_set("try keep receive arrange require") | stem_set(
    "create generate file open raise add submit log push move pass forward hand route grant"
)
"""Verbs that only carry out what their object names, as "draft", "plan" and "request" do not."""
