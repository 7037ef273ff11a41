"""General action verbs, grouped by sense. Two verbs are synonyms when a group holds both."""

import re

from acm_planner.planning.english.parsing.words import stem, stem_set, word_set

_TELL = "notify tell inform alert contact message advise remind warn ping send"
_SENSES = {
    "look": "get fetch retrieve obtain find search look lookup list show display view read query gather collect check "
    "see know pull load browse locate identify provide give research explore discover access acquire extract describe "
    "seek learn inquire consult furnish ascertain detect",
    "compute": "calculate compute estimate determine measure count figure derive solve quantify find gauge",
    "predict": "predict forecast estimate project anticipate simulate model",
    "assess": "analyze assess evaluate examine review inspect study investigate diagnose test audit check appraise "
    "survey understand delve screen scan score rate compare match interpret scrutinize classify",
    "verify": "verify validate confirm check ensure authenticate test",
    "watch": "monitor track watch observe follow trace supervise oversee",
    "suggest": "recommend suggest propose advise offer provide",
    "choose": "select choose pick decide",
    "create": "create make generate build produce draft compose write design develop construct prepare formulate craft "
    "devise establish form plan define draw compile cut assemble",
    "file": "create open file raise log submit register report lodge add issue",
    "record": "record log note save store write document capture register enter archive",
    "add": "add insert append attach include incorporate put stage",
    "give": "give grant issue add award offer provide",
    "set up": "setup set configure initialize install establish prepare provision create",
    "change": "update change modify edit adjust alter revise amend set correct rename replace switch",
    "improve": "improve optimize enhance refine boost tune upgrade",
    "repair": "fix repair mend troubleshoot",
    "convert": "convert transform translate turn change",
    "run": "run execute perform conduct invoke launch start trigger initiate begin implement apply operate kick "
    "undertake employ",
    "manage": "manage control handle maintain regulate administer operate process",
    "book": "book reserve setup schedule arrange organize plan",
    "buy": "buy purchase order procure acquire",
    "hire": "hire rent lease recruit",
    "join": "enroll register join subscribe sign",
    "assign": "assign allocate distribute delegate give",
    "tell": _TELL,
    "email": f"{_TELL} email mail write",
    "text": f"{_TELL} text sms",
    "page": f"{_TELL} page wake",
    "call": "call phone ring dial contact",
    "publish": "publish post promote disseminate announce share broadcast update notify tell inform",
    "forward": "send forward route refer escalate hand pass submit bump kick flag raise",
    "move": "move transfer send transport ship deliver dispatch migrate",
    "upload": "upload import push",
    "download": "download export",
    "copy": "copy duplicate clone backup replicate",
    "deploy": "deploy release ship push promote launch rollout",
    "revert": "revert rollback undo restore reverse",
    "restart": "restart reboot bounce recycle relaunch",
    "stop": "stop halt kill terminate shutdown end",
    "delete": "delete remove erase purge drop destroy wipe discard",
    "cancel": "cancel void abort revoke terminate scrap",
    "close": "close shut resolve finish complete end finalize conclude",
    "pause": "hold pause suspend freeze park",
    "resume": "resume unfreeze unpause reactivate",
    "enable": "enable activate",
    "disable": "disable deactivate suspend",
    "block": "block ban lock bar",
    "unblock": "unblock unlock unban",
    "approve": "approve accept authorize okay ok greenlight clear",
    "reject": "reject decline deny refuse",
    "switch": "switch checkout",
    "waive": "waive forgive excuse",
    "renew": "renew extend prolong",
    "pay": "pay settle remit",
    "repay": "refund reimburse repay",
    "charge": "charge bill debit",
    "ask": "ask request seek solicit apply",
    "mark": "mark tag label flag",
    "raise": "increase raise bump extend",
    "lower": "decrease reduce lower cut",
    "summarize": "summarize outline condense",
    "plot": "plot visualize chart graph draw render",
    "merge": "merge combine join integrate",
}
_OTHERS = "acknowledge encrypt decrypt play print sort filter connect invite sell reset train clean explain sync"

LIGHT_VERBS = stem_set(
    "do go get give make put need want have take run perform conduct carry use utilize help let try proceed start "
    "initiate apply issue process send set mark place trigger require receive like keep arrange provide throw "
    "stick shoot fire"
)
"""Verbs that leave the action to their object, as in "put it on hold"."""

MESSAGES = stem_set("update note message heads notice notification word line confirmation status news know")
"""What any way of telling sends."""
OPPOSITE_PARTICLES = {"in": "out", "out": "in", "on": "off", "off": "on", "up": "down", "down": "up"}

_PHRASAL = (
    "roll-back:rollback roll-out:rollout set-up:setup shut-down:shutdown back-up:backup call-off:cancel "
    "turn-down:reject turn-on:enable switch-on:enable turn-off:disable switch-off:disable sign-off:approve "
    "pay-back:repay give-back:repay put-through:process drop-line:notify drop-note:notify drop-email:email "
    "keep-updated:notify keep-loop:notify leave-on:put check-out:checkout loop-in:notify kick-off:start "
    "hand-off:forward hand-over:forward back-out:revert close-out:close wrap-up:close sign-up:enroll "
    "work-out:calculate let-know:notify keep-informed:notify keep-posted:notify reach-out:contact get-rid:delete "
    "take-down:remove "
)
PHRASAL = {(verb, particle): meaning for verb, particle, meaning in re.findall(r"(\w+)-(\w+):(\w+)", _PHRASAL)}

_GROUPS = {sense: stem_set(verbs) for sense, verbs in _SENSES.items()}
_SENSES_OF = {
    verb: frozenset(sense for sense, group in _GROUPS.items() if verb in group)
    for verb in frozenset().union(*_GROUPS.values())
}
BASE_FORMS = word_set(
    " ".join([*_SENSES.values(), _OTHERS, "use utilize let take carry throw", *(v for v, _ in PHRASAL)])
)
VERBS = frozenset(map(stem, BASE_FORMS))
_READ_ONLY = frozenset({"look", "compute", "predict", "assess", "verify", "watch", "suggest", "convert", "summarize"})
_TELLING = frozenset({"tell", "email", "text", "page", "publish"})
_DESTROYING = frozenset({"delete", "cancel", "stop", "revert", "reject", "block", "disable"})
_PAYING = frozenset({"pay", "repay", "charge"})
_DRASTIC = _DESTROYING | _PAYING
_CONSENTING = stem_set("approve authorize authorization signoff permission consent")
_ENDING = _DESTROYING | {"close", "pause", "unblock", "waive", "restart"}


def senses(verb: str | None) -> frozenset[str]:
    """The groups of a verb's stem."""
    return _SENSES_OF.get(verb or "", frozenset())


def are_synonyms(one: str | None, other: str | None) -> bool:
    return one is not None and (one == other or not senses(one).isdisjoint(senses(other)))


def only_reads(verb: str | None) -> bool:
    return not senses(verb).isdisjoint(_READ_ONLY) and senses(verb).isdisjoint({"change", "buy"})


def tells(verb: str | None) -> bool:
    return not senses(verb).isdisjoint(_TELLING)


def is_drastic(verb: str | None) -> bool:
    """Whether it destroys something or moves money, so that no looser word may stand in for it."""
    return not senses(verb).isdisjoint(_DRASTIC)


def undoes(verb: str | None) -> bool:
    """Whether it ends or reverses what its object names."""
    return not senses(verb).isdisjoint(_ENDING)


def moves_money(verb: str | None) -> bool:
    return not senses(verb).isdisjoint(_PAYING)


def is_approval(word: str) -> bool:
    """Whether a word, in any form, speaks of someone's consent."""
    return stem(word.replace("-", "")) in _CONSENTING
