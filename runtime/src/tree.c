#include "tree.h"

static int height(const struct node *node)
{
    return node ? node->height : 0;
}

static void measure(struct node *node)
{
    int left = height(node->children[0]), right = height(node->children[1]);
    node->height = 1 + (left > right ? left : right);
}

/* Lifts a child above its parent, and returns it. */
static struct node *rotate(struct node *parent, int side)
{
    struct node *child = parent->children[side];
    parent->children[side] = child->children[!side];
    child->children[!side] = parent;
    measure(parent);
    measure(child);
    return child;
}

static struct node *balance(struct node *node)
{
    int lean = height(node->children[1]) - height(node->children[0]);
    if (lean >= -1 && lean <= 1) {
        measure(node);
        return node;
    }
    int side = lean > 0;
    struct node *child = node->children[side];
    if (height(child->children[!side]) > height(child->children[side]))
        node->children[side] = rotate(child, !side);
    return rotate(node, side);
}

/* Equal keys are ordered by address, so that a node can be found again. */
static int side_for(const struct node *root, const struct node *node)
{
    return node->key != root->key ? node->key > root->key : (uintptr_t)node > (uintptr_t)root;
}

static struct node *with_node(struct node *root, struct node *node)
{
    if (!root)
        return node;
    int side = side_for(root, node);
    root->children[side] = with_node(root->children[side], node);
    return balance(root);
}

static struct node *without_node(struct node *root, struct node *node)
{
    if (root != node) {
        int side = side_for(root, node);
        root->children[side] = without_node(root->children[side], node);
        return balance(root);
    }
    struct node *next = node->children[1];
    if (!next)
        return node->children[0];
    while (next->children[0])
        next = next->children[0];
    next->children[1] = without_node(node->children[1], next);
    next->children[0] = node->children[0];
    return balance(next);
}

void tree_insert(struct tree *tree, struct node *node, uintptr_t key)
{
    *node = (struct node){.key = key, .height = 1};
    tree->root = with_node(tree->root, node);
}

void tree_remove(struct tree *tree, struct node *node)
{
    tree->root = without_node(tree->root, node);
}

struct node *tree_at_most(const struct tree *tree, uintptr_t key)
{
    struct node *best = NULL;
    for (struct node *node = tree->root; node; node = node->children[node->key <= key])
        if (node->key <= key)
            best = node;
    return best;
}

struct node *tree_at_least(const struct tree *tree, uintptr_t key)
{
    struct node *best = NULL;
    for (struct node *node = tree->root; node; node = node->children[node->key < key])
        if (node->key >= key)
            best = node;
    return best;
}
