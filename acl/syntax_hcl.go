package acl

import (
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/hcl/ast"
	"github.com/hashicorp/hcl/hcl/parser"
	"github.com/hashicorp/hcl/hcl/scanner"
	"github.com/hashicorp/hcl/hcl/strconv"
	"github.com/hashicorp/hcl/hcl/token"
)

func readHCL(source string) (root node, err error) {
	defer func() {
		if recover() != nil { // the library panics on some malformed input
			err = errors.New("malformed HCL")
		}
	}()
	data := []byte(strings.ReplaceAll(source, "\r\n", "\n"))
	if err := checkHCLTokens(data); err != nil {
		return node{}, err
	}
	file, err := parser.Parse(data)
	if at, ok := errors.AsType[*parser.PosError](err); ok {
		return node{}, fmt.Errorf("line %d: %.200s", at.Pos.Line, at.Err.Error())
	} else if err != nil {
		return node{}, err
	}
	return fromHCL(file.Node)
}

// checkHCLTokens bounds the parser's recursion, and finds the two mistakes after
// which it would drop a rule in silence: a wrong bracket, and = without a value.
func checkHCLTokens(data []byte) (err error) {
	scan := scanner.New(data)
	scan.Error = func(at token.Pos, message string) { err = fmt.Errorf("line %d: %s", at.Line, message) }
	var open []token.Token
	var previous token.Token
	for {
		next := scan.Scan()
		if err != nil {
			return err
		}
		switch next.Type {
		case token.COMMENT:
			continue
		case token.LBRACE, token.LBRACK:
			if open = append(open, next); len(open) > maxDepth {
				return fmt.Errorf("line %d: %w", next.Pos.Line, errTooDeep)
			}
		case token.RBRACE, token.RBRACK, token.EOF:
			last := len(open) - 1
			switch {
			case previous.Type == token.ASSIGN:
				return fmt.Errorf("line %d: = has no value", previous.Pos.Line)
			case next.Type == token.EOF && last < 0:
				return nil
			case next.Type == token.EOF:
				return fmt.Errorf("line %d: %s is never closed", open[last].Pos.Line, open[last].Text)
			case last < 0 || (open[last].Type == token.LBRACE) != (next.Type == token.RBRACE):
				return fmt.Errorf("line %d: unexpected %s", next.Pos.Line, next.Text)
			}
			open = open[:last]
		default:
		}
		previous = next
	}
}

func fromHCL(value ast.Node) (node, error) {
	switch value := value.(type) {
	case *ast.ObjectType:
		return fromHCL(value.List)
	case *ast.ObjectList:
		object := node{kind: objectNode}
		for _, item := range value.Items {
			child, err := fromHCLItem(item)
			if err != nil {
				return node{}, err
			}
			object.children = append(object.children, child)
		}
		return object, nil
	case *ast.ListType:
		list := node{kind: listNode}
		for _, element := range value.List {
			child, err := fromHCL(element)
			if err != nil {
				return node{}, err
			}
			child.line = element.Pos().Line
			list.children = append(list.children, child)
		}
		return list, nil
	case *ast.LiteralType:
		if value.Token.Type == token.STRING {
			text, err := unquoteHCL(value.Token)
			return node{kind: textNode, text: text}, err
		}
	}
	return node{}, nil
}

func fromHCLItem(item *ast.ObjectItem) (node, error) {
	child, err := fromHCL(item.Val)
	if err != nil {
		return node{}, err
	}
	keys := make([]string, len(item.Keys))
	for i, key := range item.Keys {
		if keys[i], err = unquoteHCL(key.Token); err != nil {
			return node{}, err
		}
	}
	child.key, child.labels, child.line = keys[0], keys[1:], item.Pos().Line
	return child, nil
}

func unquoteHCL(word token.Token) (string, error) {
	if word.Type != token.STRING {
		return word.Text, nil
	}
	text, err := strconv.Unquote(word.Text)
	if err != nil {
		return "", fmt.Errorf("line %d: malformed string", word.Pos.Line)
	}
	return text, nil
}
