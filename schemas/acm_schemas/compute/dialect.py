"""The names of the dialect, as data. They are a part of Python 3.11's, whichever Python runs this."""


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


RESERVED_PREFIX = "_acm"

_BASES = {
    "BaseException": "",
    "Exception": "BaseException",
    "ArithmeticError": "Exception",
    "AssertionError": "Exception",
    "AttributeError": "Exception",
    "LookupError": "Exception",
    "NameError": "Exception",
    "OSError": "Exception",
    "RuntimeError": "Exception",
    "StopIteration": "Exception",
    "ToolError": "Exception",
    "TypeError": "Exception",
    "ValueError": "Exception",
    "OverflowError": "ArithmeticError",
    "ZeroDivisionError": "ArithmeticError",
    "IndexError": "LookupError",
    "KeyError": "LookupError",
    "UnboundLocalError": "NameError",
    "FileNotFoundError": "OSError",
    "PermissionError": "OSError",
    "TimeoutError": "OSError",
    "NotImplementedError": "RuntimeError",
    "RecursionError": "RuntimeError",
    "UnicodeDecodeError": "ValueError",
    "UnicodeEncodeError": "ValueError",
}
_MODULE_BASES = {
    "JSONDecodeError": "ValueError",
    "StatisticsError": "ValueError",
    "error": "Exception",
    "DecimalException": "ArithmeticError",
    "InvalidOperation": "DecimalException",
    "DivisionByZero": "DecimalException ZeroDivisionError",
    "Inexact": "DecimalException",
    "Overflow": "Inexact",
}


def _lineage(name: str) -> tuple[str, ...]:
    found = [name, *(base for parent in (_BASES | _MODULE_BASES)[name].split() for base in _lineage(parent))]
    return tuple(dict.fromkeys(reversed(found)))[::-1]


EXCEPTIONS = {name: _lineage(name) for name in _BASES | _MODULE_BASES}
"""Each exception type by its `__name__`: itself, then its bases. `re.error` is `error`."""

BUILTINS = _names(
    "abs all any bin bool bytes callable chr dict divmod enumerate filter float format frozenset getattr hasattr hex "
    "int isinstance issubclass iter len list map max min next object oct ord pow print range repr reversed round set "
    "slice sorted str sum tuple type zip"
)

MODULES = {
    "collections": _names("Counter OrderedDict defaultdict deque namedtuple"),
    "copy": _names("copy deepcopy"),
    "datetime": _names("MAXYEAR MINYEAR UTC date datetime time timedelta timezone"),
    "decimal": _names(
        "Decimal DecimalException DivisionByZero InvalidOperation ROUND_05UP ROUND_CEILING ROUND_DOWN ROUND_FLOOR "
        "ROUND_HALF_DOWN ROUND_HALF_EVEN ROUND_HALF_UP ROUND_UP"
    ),
    "functools": _names("partial reduce"),
    "itertools": _names(
        "accumulate chain combinations combinations_with_replacement compress count cycle dropwhile filterfalse "
        "groupby islice pairwise permutations product repeat starmap takewhile tee zip_longest"
    ),
    "json": _names("JSONDecodeError dumps loads"),
    "math": _names(
        "acos acosh asin asinh atan atan2 atanh cbrt ceil comb copysign cos cosh degrees dist e erf erfc exp exp2 "
        "expm1 fabs factorial floor fmod frexp fsum gamma gcd hypot inf isclose isfinite isinf isnan isqrt lcm "
        "ldexp lgamma log log10 log1p log2 modf nan nextafter perm pi pow prod radians remainder sin sinh sqrt tan "
        "tanh tau trunc ulp"
    ),
    "operator": _names("add attrgetter eq ge gt itemgetter le lt mul ne neg sub truediv"),
    "re": _names(
        "A ASCII DOTALL I IGNORECASE M MULTILINE Match Pattern S U UNICODE VERBOSE X compile error escape findall "
        "finditer fullmatch match search split sub subn"
    ),
    "statistics": _names(
        "StatisticsError fmean mean median median_high median_low mode multimode pstdev pvariance quantiles stdev "
        "variance"
    ),
    "string": _names("ascii_letters ascii_lowercase ascii_uppercase capwords digits hexdigits punctuation whitespace"),
}
"""The modules that can be imported, with their members."""

PREDEFINED_MODULES = _names("collections decimal json math re")
PREDEFINED_MEMBERS = {
    **dict.fromkeys(("date", "datetime", "time", "timedelta", "timezone"), "datetime"),
    "Counter": "collections",
    "defaultdict": "collections",
    "Decimal": "decimal",
}
"""The members that need no import, each with its module."""

PREDEFINED = frozenset({*BUILTINS, *_BASES, *PREDEFINED_MODULES, *PREDEFINED_MEMBERS, "one", "_as_json"})
"""Every name that has a value before any code has run."""

WITHHELD = _names(
    "Ellipsis FileExistsError ImportError IsADirectoryError KeyboardInterrupt MemoryError ModuleNotFoundError "
    "NotADirectoryError NotImplemented SyntaxError SystemExit complex eval exec hash id locals open property setattr"
)
"""Built-ins that the interpreter has and the dialect has not. Code may use them as names of its own variables."""

_DICT = "clear copy fromkeys get items keys pop popitem setdefault update values"
_FROZENSET = "copy difference intersection isdisjoint issubset issuperset symmetric_difference union"
_TEXT = (
    "capitalize center count endswith find index isalnum isalpha isascii isdigit islower isspace istitle isupper join "
    "ljust lower lstrip partition removeprefix removesuffix replace rfind rindex rjust rpartition rsplit rstrip split "
    "splitlines startswith strip swapcase title upper zfill"
)
_DATE = (
    "ctime fromisocalendar fromisoformat fromordinal fromtimestamp isocalendar isoformat isoweekday replace strftime "
    "timetuple toordinal weekday"
)
_ZONE = "dst tzname utcoffset"

METHODS = {
    "str": _names(
        f"{_TEXT} casefold encode expandtabs format format_map isdecimal isidentifier isnumeric isprintable maketrans "
        "translate"
    ),
    "bytes": _names(f"{_TEXT} decode fromhex hex"),
    "int": _names("as_integer_ratio bit_count bit_length"),
    "float": _names("as_integer_ratio fromhex hex is_integer"),
    "list": _names("append clear copy count extend index insert pop remove reverse sort"),
    "tuple": _names("count index"),
    "dict": _names(f"{_DICT} move_to_end"),
    "defaultdict": _names(_DICT),
    "Counter": _names(f"{_DICT} elements most_common subtract total"),
    "deque": _names(
        "append appendleft clear copy count extend extendleft index insert pop popleft remove reverse rotate"
    ),
    "frozenset": _names(_FROZENSET),
    "set": _names(
        f"{_FROZENSET} add clear difference_update discard intersection_update pop remove symmetric_difference_update "
        "update"
    ),
    "date": _names(_DATE),
    "datetime": _names(f"{_DATE} {_ZONE} astimezone combine date strptime time timestamp timetz utcfromtimestamp"),
    "time": _names(f"{_ZONE} fromisoformat isoformat replace strftime"),
    "timedelta": _names("total_seconds"),
    "timezone": _names(_ZONE),
    "Decimal": _names(
        "adjusted as_integer_ratio as_tuple canonical compare compare_signal compare_total compare_total_mag copy_abs "
        "copy_negate copy_sign exp fma from_float is_canonical is_finite is_infinite is_nan is_normal is_qnan "
        "is_signed is_snan is_subnormal is_zero ln log10 logb max max_mag min min_mag next_minus next_plus "
        "next_toward normalize number_class quantize remainder_near same_quantum scaleb sqrt to_eng_string "
        "to_integral to_integral_exact to_integral_value"
    ),
    "Pattern": _names("findall finditer fullmatch match search split sub subn"),
    "Match": _names("end expand group groupdict groups span start"),
}
"""The methods of each type, by the type's `__name__`."""

METHOD_NAMES = frozenset().union(*METHODS.values(), ("_asdict", "_make", "_replace"))

CLOCK_METHODS = _names("now today utcnow")
