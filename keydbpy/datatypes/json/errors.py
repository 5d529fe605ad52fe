"""The errors of JSON commands. Clients match on valkey-json's wording."""

from typing import Final

BAD_JSON: Final = "SYNTAXERR Failed to parse JSON string due to syntax error"
BAD_COMMAND: Final = "SYNTAXERR Command syntax error"
BAD_PATH: Final = "SYNTAXERR Invalid JSON path"
BAD_NAME: Final = "SYNTAXERR Invalid object member name"
BAD_NUMBER: Final = "SYNTAXERR Invalid number"
BAD_IDENTIFIER: Final = "SYNTAXERR Invalid identifier"
BAD_DOTS: Final = "SYNTAXERR Invalid dot sequence"
BAD_INDEX: Final = "SYNTAXERR Array index is not a number"
EMPTY_BRACKET: Final = "SYNTAXERR Expression token cannot be empty"
ZERO_STEP: Final = "SYNTAXERR Step in the slice cannot be zero"
NEW_KEY_NEEDS_ROOT: Final = "SYNTAXERR A new Valkey key's path must be root"
BAD_WILDCARD: Final = "ERR Invalid use of wildcard"

NO_PATH: Final = "NONEXISTENT JSON path does not exist"
NO_KEY: Final = "NONEXISTENT Document key does not exist"
OUT_OF_BOUNDS: Final = "OUTOFBOUNDARIES Array index is out of bounds"
NO_PLACE_FOR_MEMBER: Final = "ERROR Cannot insert a member into a non-object value"

NOT_DOCUMENT: Final = "WRONGTYPE Not a JSON document key"
NOT_NUMBER: Final = "WRONGTYPE JSON element is not a number"
NOT_BOOLEAN: Final = "WRONGTYPE JSON element is not a bool"
NOT_STRING: Final = "WRONGTYPE JSON element is not a string"
NOT_OBJECT: Final = "WRONGTYPE JSON element is not an object"
NOT_ARRAY: Final = "WRONGTYPE JSON element is not an array"
ARGUMENT_NOT_NUMBER: Final = "WRONGTYPE Value is not a number"
ARGUMENT_NOT_STRING: Final = "WRONGTYPE Value is not a string"
ARGUMENT_NOT_INTEGER: Final = "WRONGTYPE Value is not an integer"

SUM_OVERFLOWS: Final = "OVERFLOW Addition would overflow"
PRODUCT_OVERFLOWS: Final = "OVERFLOW Multiplication would overflow"

TOO_LARGE: Final = "LIMIT Document size limit is exceeded"
TOO_DEEP: Final = "LIMIT Document path nesting limit is exceeded"
PATH_TOO_LONG: Final = "LIMIT Query string size limit is exceeded"
FILTER_TOO_DEEP: Final = "LIMIT Parser recursion depth is exceeded"
TOO_MANY_DESCENTS: Final = (
    "LIMIT Total number of recursive descent tokens in the query string exceeds the limit"
)
PATH_TOO_COSTLY: Final = "LIMIT The path looks at too many values"
REPLY_TOO_LARGE: Final = "LIMIT The reply would be too large"
