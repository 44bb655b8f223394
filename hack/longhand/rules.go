package main

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
)

// judge says what is wrong with a statement, or returns "".
func judge(node ast.Node) string {
	switch statement := node.(type) {
	case *ast.IfStmt:
		return judgeHeader(statement.Init, statement.Cond)
	case *ast.SwitchStmt:
		return judgeHeader(statement.Init, statement)
	case *ast.TypeSwitchStmt:
		return judgeHeader(statement.Init, statement)
	case *ast.AssignStmt:
		if len(statement.Rhs) > 1 && !isSwap(statement) {
			return "assign one thing in each statement"
		}
	}
	return ""
}

// judgeHeader allows a header to declare what its condition tests, and nothing else.
func judgeHeader(header ast.Stmt, condition ast.Node) string {
	if header == nil {
		return ""
	}
	declaration, ok := header.(*ast.AssignStmt)
	if !ok || declaration.Tok != token.DEFINE {
		return "move this write or call out of the header, to a line of its own"
	}
	for node := range ast.Preorder(condition) {
		name, ok := node.(*ast.Ident)
		if ok && name.Pos() >= header.End() && slices.Contains(texts(declaration.Lhs), name.Name) {
			return ""
		}
	}
	return "the condition does not test what this header declares"
}

// isSwap reports whether an assignment only exchanges its operands.
func isSwap(assignment *ast.AssignStmt) bool {
	targets := texts(assignment.Lhs)
	slices.Reverse(targets)
	return slices.Equal(targets, texts(assignment.Rhs))
}

func texts(expressions []ast.Expr) []string {
	var all []string
	for _, expression := range expressions {
		all = append(all, types.ExprString(expression))
	}
	return all
}
