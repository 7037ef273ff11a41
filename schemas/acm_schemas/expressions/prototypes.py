"""The names that JavaScript values inherit. Reading one gives a function there, so here it is never just absent."""

_OWN = {
    "object": (
        "__defineGetter__ __defineSetter__ __lookupGetter__ __lookupSetter__ __proto__ constructor hasOwnProperty "
        "isPrototypeOf propertyIsEnumerable toLocaleString toString valueOf"
    ),
    "array": (
        "at concat copyWithin entries every fill filter find findIndex findLast findLastIndex flat flatMap "
        "forEach includes indexOf join keys lastIndexOf map pop push reduce reduceRight reverse shift slice some "
        "sort splice toReversed toSorted toSpliced unshift values with"
    ),
    "string": (
        "anchor at big blink bold charAt charCodeAt codePointAt concat endsWith fixed fontcolor fontsize includes "
        "indexOf isWellFormed italics lastIndexOf link localeCompare match matchAll normalize padEnd padStart "
        "repeat replace replaceAll search slice small split startsWith strike sub substr substring sup "
        "toLocaleLowerCase toLocaleUpperCase toLowerCase toUpperCase toWellFormed trim trimEnd trimLeft trimRight "
        "trimStart"
    ),
    "number": ("toExponential toFixed toPrecision"),
}


def is_inherited(kind: str, name: str) -> bool:
    return name in _OWN["object"].split() or name in _OWN.get(kind, "").split()
