/* <ctype.h> in the "C" locale. glibc's macros read tables, which are indexed from -128 to 255. */

enum {
    CLASS_BLANK = 0x1, CLASS_CNTRL = 0x2, CLASS_PUNCT = 0x4, CLASS_ALNUM = 0x8,
    CLASS_UPPER = 0x100, CLASS_LOWER = 0x200, CLASS_ALPHA = 0x400, CLASS_DIGIT = 0x800,
    CLASS_XDIGIT = 0x1000, CLASS_SPACE = 0x2000, CLASS_PRINT = 0x4000, CLASS_GRAPH = 0x8000,
    CLASSES_VISIBLE = CLASS_PRINT | CLASS_GRAPH,
    CLASSES_LETTER = CLASSES_VISIBLE | CLASS_ALNUM | CLASS_ALPHA
};

#define FROM(first, last) [128 + (first)... 128 + (last)]
static const unsigned short character_classes[384] = {
    FROM(0, 127) = CLASS_CNTRL,
    FROM('\t', '\t') = CLASS_CNTRL | CLASS_SPACE | CLASS_BLANK,
    FROM('\n', '\r') = CLASS_CNTRL | CLASS_SPACE,
    FROM(' ', ' ') = CLASS_PRINT | CLASS_SPACE | CLASS_BLANK,
    FROM('!', '~') = CLASSES_VISIBLE | CLASS_PUNCT,
    FROM('0', '9') = CLASSES_VISIBLE | CLASS_ALNUM | CLASS_DIGIT | CLASS_XDIGIT,
    FROM('A', 'F') = CLASSES_LETTER | CLASS_UPPER | CLASS_XDIGIT,
    FROM('G', 'Z') = CLASSES_LETTER | CLASS_UPPER,
    FROM('a', 'f') = CLASSES_LETTER | CLASS_LOWER | CLASS_XDIGIT,
    FROM('g', 'z') = CLASSES_LETTER | CLASS_LOWER,
};
static const unsigned short *const class_table = character_classes + 128;
const unsigned short *const *__ctype_b_loc(void) { return &class_table; }

#define CLASS_TEST(name, class) int is##name(int c) { return class_table[c] & CLASS_##class; }
CLASS_TEST(blank, BLANK) CLASS_TEST(cntrl, CNTRL) CLASS_TEST(punct, PUNCT)
CLASS_TEST(alnum, ALNUM) CLASS_TEST(upper, UPPER) CLASS_TEST(lower, LOWER)
CLASS_TEST(alpha, ALPHA) CLASS_TEST(digit, DIGIT) CLASS_TEST(xdigit, XDIGIT)
CLASS_TEST(space, SPACE) CLASS_TEST(print, PRINT) CLASS_TEST(graph, GRAPH)

int tolower(int c) { return c >= 'A' && c <= 'Z' ? c + ('a' - 'A') : c; }
int toupper(int c) { return c >= 'a' && c <= 'z' ? c - ('a' - 'A') : c; }

/* The macros use these tables only for a `char` or a constant. */
#define RUN_2(c) c, c + 1
#define RUN_8(c) RUN_2(c), RUN_2(c + 2), RUN_2(c + 4), RUN_2(c + 6)
#define RUN_26(c) RUN_8(c), RUN_8(c + 8), RUN_8(c + 16), RUN_2(c + 24)
#define RUN_32(c) RUN_8(c), RUN_8(c + 8), RUN_8(c + 16), RUN_8(c + 24)
#define RUN_128(c) RUN_32(c), RUN_32(c + 32), RUN_32(c + 64), RUN_32(c + 96)
#define CASE_TABLE(name, from, to)                                                            \
    static const int name##_values[] = {RUN_128(128), RUN_128(0), RUN_128(128), [127] = -1,   \
                                        [128 + from] = RUN_26(to)};                           \
    static const int *const name##_table = name##_values + 128;                               \
    const int *const *__ctype_##name##_loc(void) { return &name##_table; }
CASE_TABLE(tolower, 'A', 'a')
CASE_TABLE(toupper, 'a', 'A')
